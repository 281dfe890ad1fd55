import Interchange
import VaultBasics

/// KeePass's XML, with its seeds, history and attachments.
struct KeePassTarget: FuzzTarget {
    func seeds() -> [Bytes] {
        let entry = { (strings: KeyValuePairs<String, String>, rest: String) in
            "<Entry>" + strings.map { "<String><Key>\($0)</Key><Value>\($1)</Value></String>" }.joined() + rest
                + "</Entry>"
        }
        let times = "<Times><Expires>True</Expires><ExpiryTime>gDpB3Q4AAAA=</ExpiryTime></Times>"
        return [
            entry(["Title": "a&amp;", "Password": "p", "UserName": "u", "URL": "h://u:p@h/", "k": ""], times),
            entry(["TOTP Seed": "ME", "TOTP Settings": "60;S"], "<History>\(entry(["Password": "q"], ""))</History>"),
            entry(["otp": "key=ME%3d&amp;step=5&amp;size=8&amp;otpHashMode=Sha256"], "<Tags>t</Tags>"),
            entry(["TimeOtp-Secret-Hex": "00ff", "TimeOtp-Length": "7", "TimeOtp-Algorithm": "HMAC-SHA-512"], ""),
            entry([:], #"<Binary><Key>f</Key><Value Ref="0"/></Binary><Binary><Key/><Value>aGk=</Value></Binary>"#),
            entry(
                [:], #"<Binary><Key>f</Key><Value Compressed="True">H4sIAAAAAAAAA8vIBACsKpPYAgAAAA==</Value></Binary>"#),
        ].map {
            """
            <KeePassFile><Meta><RecycleBinUUID>b</RecycleBinUUID><Binaries><Binary ID="0">aGk=</Binary></Binaries></Meta>
            <Root><Group><Group><Name>g</Name>\($0)</Group><Group><UUID>b</UUID><Entry/></Group></Group></Root>
            </KeePassFile>
            """.bytes
        }
    }

    func run(_ input: Bytes) throws {
        try ImportTarget.check(ImportPlan(open: { MemorySource(input) }, format: .keePassXML))
    }
}
