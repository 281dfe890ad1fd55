import CVaultSodium
import VaultBasics

/// The role of a key that encrypts one stream, by age's STREAM. Nonces start at zero, so it must never be reused.
package enum Streaming {}

/// Some consecutive chunks of a STREAM: the unit of work that one core seals or opens.
///
/// One thread at a time owns a batch, and `Pipeline` hands it over under its lock.
final class ChunkBatch: @unchecked Sendable {
    static let plainChunk = 64 << 10
    static let sealedChunk = plainChunk + Sealed.tagSize
    /// Enough to make a hand-over between threads cheap, and few enough to stay in the processor's cache.
    static let chunks = 8

    var input = Bytes()
    var output = Bytes()
    var inputCount = 0
    var outputCount = 0
    var firstChunk = 0
    /// Whether the stream ends with this batch.
    var isLast = false
    /// Whether a chunk failed authentication. The output holds the authentic chunks before it.
    var failed = false

    func seal(with key: borrowing Key<Streaming>) {
        let count = max(1, (inputCount + Self.plainChunk - 1) / Self.plainChunk)
        outputCount = inputCount + count * Sealed.tagSize
        if output.count < outputCount { output = Bytes(zeros: outputCount) }
        unsafe input.withUnsafeBytes { input in
            unsafe output.withUnsafeMutableBytes { output in
                for index in 0..<count {
                    let start = index * Self.plainChunk
                    unsafe crypto_aead_chacha20poly1305_ietf_encrypt(
                        output.start + index * Self.sealedChunk, nil, input.start + start,
                        UInt64(min(Self.plainChunk, inputCount - start)), nil, 0, nil,
                        nonce(index, final: isLast && index == count - 1), key.storage)
                }
            }
        }
    }

    func open(with key: borrowing Key<Streaming>) {
        let count = max(1, (inputCount + Self.sealedChunk - 1) / Self.sealedChunk)
        if output.count < inputCount { output = Bytes(zeros: inputCount) }
        outputCount = 0
        failed = true
        for index in 0..<count {
            let size = min(Self.sealedChunk, inputCount - index * Self.sealedChunk)
            let final = isLast && index == count - 1
            // Only an empty stream may have an empty chunk.
            guard size > Sealed.tagSize || (size == Sealed.tagSize && firstChunk + index == 0) else { return }
            guard openChunk(index, size: size, final: final, key: key) else {
                // If the stream was truncated or extended here, only the final flag is wrong, so the data is output.
                if size == Self.sealedChunk { _ = openChunk(index, size: size, final: !final, key: key) }
                return
            }
        }
        failed = false
    }

    private func openChunk(_ index: Int, size: Int, final: Bool, key: borrowing Key<Streaming>) -> Bool {
        let status = unsafe input.withUnsafeBytes { input in
            unsafe output.withUnsafeMutableBytes { output in
                unsafe crypto_aead_chacha20poly1305_ietf_decrypt(
                    output.start + index * Self.plainChunk, nil, nil, input.start + index * Self.sealedChunk,
                    UInt64(size),
                    nil, 0, nonce(index, final: final), key.storage)
            }
        }
        if status == 0 { outputCount += size - Sealed.tagSize }
        return status == 0
    }

    private func nonce(_ index: Int, final: Bool) -> Bytes {
        BinaryWriter.encode {
            $0.raw([0, 0, 0])
            $0.i64(firstChunk + index)
            $0.flag(final)
        }
    }
}
