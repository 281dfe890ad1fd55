import Basics

/// Yields UTF-16 or Windows-1252 text as UTF-8.
final class TranscodedSource: ByteSource {
    /// What Windows-1252 has from 0x80 to 0x9f, with 0 for the five unassigned bytes. The rest is Latin-1.
    private static let windowsBlock: [UInt32] = [
        0x20ac, 0, 0x201a, 0x0192, 0x201e, 0x2026, 0x2020, 0x2021, 0x02c6, 0x2030, 0x0160, 0x2039, 0x0152, 0, 0x017d, 0,
        0, 0x2018, 0x2019, 0x201c, 0x201d, 0x2022, 0x2013, 0x2014, 0x02dc, 0x2122, 0x0161, 0x203a, 0x0153, 0, 0x017e,
        0x0178,
    ]

    private let source: any ByteSource
    private let encoding: TextInput.Encoding
    private var ready = MemorySource([])
    private var line = 1
    private var leadSurrogate: UInt32?

    init(_ source: any ByteSource, from encoding: TextInput.Encoding) {
        self.source = source
        self.encoding = encoding
    }

    func read(into buffer: inout Bytes, _ range: Range<Int>) throws -> Int {
        while true {
            if case let count = try ready.read(into: &buffer, range), count > 0 { return count }
            let block = try source.read(upTo: 16 << 10)
            if block.isEmpty {
                guard leadSurrogate == nil else { throw flaw }
                return 0
            }
            ready = MemorySource(try encoding == .windows1252 ? decodeWindows(block) : decodeUTF16(block))
        }
    }

    private var flaw: VaultError {
        .malformed(
            .line(line), "the text is neither UTF-8 nor \(encoding == .windows1252 ? "Windows-1252" : "whole UTF-16")",
            remedy: "save it as UTF-8, or convert it with `iconv -t UTF-8 -f ENCODING`")
    }

    private func decodeWindows(_ block: Bytes) throws -> Bytes {
        var text = Bytes()
        for byte in block {
            let code = byte & 0xe0 == 0x80 ? Self.windowsBlock[Int(byte) - 0x80] : UInt32(byte)
            guard code != 0 else { throw flaw }
            try append(code, to: &text)
        }
        return text
    }

    private func decodeUTF16(_ block: Bytes) throws -> Bytes {
        var text = Bytes()
        let high = encoding == .utf16BigEndian ? 0 : 1
        for index in stride(from: 0, to: block.count - 1, by: 2) {
            let unit = UInt32(block[index + high]) << 8 | UInt32(block[index + 1 - high])
            if let lead = leadSurrogate.take() {
                guard unit & 0xfc00 == 0xdc00 else { throw flaw }
                try append(0x10000 + (lead & 0x3ff) << 10 + unit & 0x3ff, to: &text)
            } else if unit & 0xfc00 == 0xd800 {
                leadSurrogate = unit
            } else {
                try append(unit, to: &text)
            }
        }
        guard block.count.isMultiple(of: 2) else { throw flaw }
        return text
    }

    private func append(_ code: UInt32, to text: inout Bytes) throws {
        guard code != 0 else { throw VaultError.notText(line: line) }
        if code == 10 { line += 1 }
        if code < 0x80 { return text.append(UInt8(code)) }
        guard let scalar = Unicode.Scalar(code) else { throw flaw }
        text += scalar.utf8
    }
}
