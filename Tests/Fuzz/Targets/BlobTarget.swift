import VaultBasics
import VaultCrypto
import VaultModel

/// The file of a large value.
struct BlobTarget: FuzzTarget {
    private enum Input: UInt8, Mode { case file, editsToFullChunk, editsToThreeChunks }

    private let key: Box<Key<Sealing>>
    /// Indexed by `Input`.
    private let samples: [(value: Bytes, file: Bytes)]

    init() throws {
        let key = Box(try Key<Sealing>.fixed())
        self.key = key
        samples = try [40, 64 << 10, 130 << 10].map { size in
            let sink = MemorySink()
            _ = try Blob.seal(MemorySource(.sample(size)), under: key.value, to: sink)
            return (.sample(size), sink.bytes)
        }
    }

    func seeds() -> [Bytes] { Input.allCases.map { $0.seed($0 == .file ? samples[0].file : .idleScript) } }

    func run(_ input: Bytes) throws {
        let (mode, bytes) = Input.split(input)
        let sample = samples[Int(mode.rawValue)]
        let file = mode == .file ? bytes : sample.file.edited(by: bytes)
        try Blob.open(MemorySource(file), with: key.value, damage: .damaged("the blob is damaged"))
            .requireYields(sample.value)
        require(mode == .file || file.isSame(as: sample.file), "every change is noticed")
    }
}
