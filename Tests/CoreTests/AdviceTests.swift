import Testing

@testable import VaultBasics

struct AdviceTests {
    @TaskLocal private static var isProbing = false

    /// A server words advice for as long as it runs. The wording is global, so other tests must still get the plain one.
    @Test func wordingAdviceTakesNoMoreStackAsTimeGoesOn() {
        Advice.setWording { advice in
            guard Self.isProbing else { return advice.plainWords }
            var local = 0
            return withUnsafePointer(to: &local) { String(Int(bitPattern: $0)) }
        }
        let depths = Self.$isProbing.withValue(true) { Set((0..<100).map { _ in Advice.repair.description }) }
        #expect(depths.compactMap { Int($0) }.count == 1)
    }
}
