import TestSupport
import Testing

@Suite struct DailyGuideTests {
    @Test func theGuideSaysWhatHappens() throws { try Sandbox.withVault().replay(Guide("docs/daily.md")) }
}
