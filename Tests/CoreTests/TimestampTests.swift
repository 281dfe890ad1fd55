import Basics
import Testing

@Test(arguments: [(0, "1970-01-01T00:00:00Z"), (951_782_400, "2000-02-29T00:00:00Z"), (.max, "9999-12-31T23:59:59Z")])
func timestampsAreWrittenAndReadAsRFC3339(seconds: Int, text: String) {
    #expect(Timestamp(seconds: seconds).description == text)
    #expect(Timestamp(rfc3339: text) == Timestamp(seconds: seconds))
}
