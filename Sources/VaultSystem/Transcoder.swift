import Glibc
import VaultBasics

/// Converts text to UTF-8 with the C library's `iconv`, a block at a time.
package final class Transcoder {
    private let converter: iconv_t
    /// The start of a character that the last block ended in.
    private var pending = Bytes()

    /// `encoding` is one of the names that `iconv -l` lists.
    package init(from encoding: String) throws {
        guard let converter = iconv_open("UTF-8", encoding), Int(bitPattern: converter) != -1 else {
            throw VaultError(.failed, "this system's iconv cannot read \(encoding)", remedy: "save the text as UTF-8")
        }
        self.converter = converter
    }

    deinit { iconv_close(converter) }

    /// Converts `block` up to its first invalid character, if it has one. An empty block ends the text.
    package func convert(_ block: Bytes) -> (text: Bytes, isValid: Bool) {
        guard !block.isEmpty else { return (flush(), pending.isEmpty) }
        var input = pending + block
        var output = Bytes(zeros: 4 * input.count)
        var (unread, unused) = (input.count, output.count)
        let isValid = input.withUnsafeMutableBytes { input in
            output.withUnsafeMutableBytes { output in
                var source = input.baseAddress?.assumingMemoryBound(to: CChar.self)
                var target = output.baseAddress?.assumingMemoryBound(to: CChar.self)
                return iconv(converter, &source, &unread, &target, &unused) != -1 || errno == EINVAL
            }
        }
        pending = input.suffix(unread)
        return (output.dropLast(unused), isValid)
    }

    /// The letter that Hebrew and Vietnamese code pages hold back, in case an accent follows it.
    private func flush() -> Bytes {
        var output = Bytes(zeros: 16)
        var unused = output.count
        output.withUnsafeMutableBytes { output in
            var target = output.baseAddress?.assumingMemoryBound(to: CChar.self)
            _ = iconv(converter, nil, nil, &target, &unused)
        }
        return output.dropLast(unused)
    }
}
