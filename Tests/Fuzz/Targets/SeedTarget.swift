import OneTimeCodes
import VaultBasics

/// The seeds of `otp`.
struct SeedTarget: FuzzTarget {
    func seeds() -> [Bytes] {
        ["gezd gnbv GY3T-qojq==\n", "otpauth://totp/a:b?secret=GEZD%20GNBV&amp;algorithm=SHA-256&digits=10&period=1"]
            .map(\.bytes)
    }

    func run(_ input: Bytes) throws {
        let (generator, now) = (try CodeGenerator(reading: input, mayBePassword: false), Timestamp(seconds: 1 << 31))
        let (code, end) = must("a seed that is read gives a code") { try generator.code(at: now) }
        require(code.count == generator.digits && (1...generator.period).contains(end - now), "the code is as asked")
    }
}
