import VaultBasics
import VaultSystem

/// Yields text in another encoding as UTF-8.
final class TranscodedSource: ByteSource {
    private let source: any ByteSource
    private let encoding: TextInput.Encoding
    private let transcoder: Transcoder
    private var converted = MemorySource([])
    private var line = 1

    init(_ source: any ByteSource, from encoding: TextInput.Encoding) throws {
        (self.source, self.encoding, transcoder) = (source, encoding, try Transcoder(from: encoding.name))
    }

    func read(into buffer: inout Bytes, _ range: Range<Int>) throws -> Int {
        while true {
            if case let count = try converted.read(into: &buffer, range), count > 0 { return count }
            let block = try source.read(upTo: 16 << 10)
            let (text, isValid) = transcoder.convert(block)
            line = try text.lineAtEnd(startingAt: line)
            guard isValid else {
                throw VaultError.malformed(
                    .line(line), problem,
                    remedy: "save it as UTF-8; `vaultctl import --encoding NAME` reads any that `iconv -l` lists")
            }
            if block.isEmpty, text.isEmpty { return 0 }
            converted = MemorySource(text)
        }
    }

    private var problem: String {
        if case .named(let name) = encoding { return "the text is not in the encoding \(name.quoted)" }
        return "the text is neither UTF-8 nor \(encoding == .windows1252 ? "Windows-1252" : "whole UTF-16")"
    }
}
