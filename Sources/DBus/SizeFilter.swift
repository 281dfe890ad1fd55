import VaultBasics

/// Copies what a bus sends, but keeps messages that are too large from sd-bus.
///
/// sd-bus has no limit that can be set: it holds a whole message of up to 128 MiB, and hangs up on a larger one.
/// A body that is too large is cut short, so that reading it fails and its sender can still be told. A message whose
/// header is too large is dropped.
package struct SizeFilter: Sendable {
    package static let headerLimit = 16 << 10
    /// The part of a header that has the byte order and the two sizes.
    private static let fixedSize = 16
    /// What is left of a body that is cut. sd-bus would drop a message that has a signature and no body.
    private static let stubSize = 8

    private let bodyLimit: Int

    package init(bodyLimit: Int) { self.bodyLimit = max(bodyLimit, Self.stubSize) }

    package func copy(from source: any ByteSource, to sink: any ByteSink) throws {
        guard try copyGreeting(from: source, to: sink) else { return }
        var buffer = Bytes(zeros: 64 << 10)
        let zeros = Bytes(zeros: buffer.count)
        func move(_ count: Int, to sink: any ByteSink) throws {
            for start in stride(from: 0, to: count, by: buffer.count) {
                let size = try source.fill(&buffer, 0..<min(buffer.count, count - start))
                try sink.write(buffer[..<size])
                // The last message must not stay here, as it may hold a secret.
                buffer.overwrite(at: 0, with: zeros[..<size])
                if size == 0 { return }
            }
        }
        var fixed = Bytes(zeros: Self.fixedSize)
        while try source.fill(&fixed, fixed.indices) == Self.fixedSize {
            let isLittleEndian = fixed[0] == UInt8(ascii: "l")
            func number(at offset: Int) -> Int {
                let bytes = Bytes(fixed[offset..<offset + 4])
                return (isLittleEndian ? bytes.reversed() : bytes).reduce(0) { $0 << 8 | Int($1) }
            }
            // The body starts at a multiple of eight.
            let (body, header) = (number(at: 4), (number(at: 12) + 7) & ~7)
            var passed = 0
            if header <= Self.headerLimit {
                passed = header + (body > bodyLimit ? Self.stubSize : body)
                if body > bodyLimit {
                    let size = [UInt8(Self.stubSize), 0, 0, 0]
                    fixed.replaceSubrange(4..<8, with: isLittleEndian ? size : size.reversed())
                }
                try sink.write(fixed)
            }
            try move(passed, to: sink)
            try move(header + body - passed, to: DiscardingSink())
        }
    }

    /// Copies the lines that come before any message, and returns whether the last of them let us in.
    private func copyGreeting(from source: any ByteSource, to sink: any ByteSink) throws -> Bool {
        var line = Bytes()
        while line.count < 4096, let byte = try source.read(upTo: 1).first {
            line.append(byte)
            guard byte == .lineFeed else { continue }
            try sink.write(line)
            if line.starts(with: "OK ".utf8) { return true }
            line = []
        }
        return false
    }
}
