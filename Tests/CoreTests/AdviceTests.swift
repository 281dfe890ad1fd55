import Testing
import VaultBasics

struct AdviceTests {
    /// A server words advice for as long as it runs. The wording is global, so this has a process of its own.
    @Test func wordingAdviceTakesNoMoreStackAsTimeGoesOn() async {
        await #expect(processExitsWith: .success) {
            Advice.setWording { _ in
                var local = 0
                return withUnsafePointer(to: &local) { String(Int(bitPattern: $0)) }
            }
            let depths = Set((0..<100).map { _ in Advice.repair.description })
            precondition(depths.count == 1)
        }
    }
}
