import OneTimeCodes
import TestSupport
import Testing
import VaultBasics

@Suite struct CodeTests {
    private func code(_ text: String, at seconds: Int) throws -> String {
        try CodeGenerator(reading: text.bytes, mayBePassword: false).code(at: Timestamp(seconds: seconds)).text
    }

    /// RFC 6238, appendix B.
    @Test(arguments: [
        (59, "94287082 46119246 90693936"), (1_111_111_109, "07081804 68084774 25091201"),
        (1_111_111_111, "14050471 67062674 99943326"), (1_234_567_890, "89005924 91819424 93441116"),
        (2_000_000_000, "69279037 90698825 38618901"), (20_000_000_000, "65353130 77737706 47863826"),
    ])
    func thePublishedVectorsHold(time: Int, codes: String) throws {
        let made = try [("SHA1", 20), ("SHA256", 32), ("SHA512", 64)].map { hash, size in
            let seed = Bytes(String(repeating: "1234567890", count: 7).utf8.prefix(size))
            let secret = try Sandbox().run(["-w0"], program: "base32", input: seed).succeeded().stdout
            return try code("otpauth://totp/a?secret=\(secret)&algorithm=\(hash)&digits=8", at: time)
        }
        #expect(made.joined(separator: " ") == codes)
    }

    @Test func theCommandAgreesWithOathtool() throws {
        let sandbox = try Sandbox.withVault()
        try sandbox.check(
            """
            $ for hash in sha1 sha256 sha512; do for case in '6 30 10' '7 1 21' '8 3601 200'; do set -- $case
            > seed=$(head -c $3 /dev/urandom | base32 -w0); now="2031-0$1-01 12:00:07"
            > echo "otpauth://totp/a?secret=$seed&algorithm=$hash&digits=$1&period=$2" | vaultctl -q put a
            > theirs=$(oathtool --totp=$hash -b -d $1 -s $2 -N "$now" $seed)
            > [ "$(faketime -f "$now" vaultctl otp a)" = "$theirs" ] && echo ${#theirs} || echo "$hash $case $seed"
            > done; done | xargs
            6 7 8 6 7 8 6 7 8
            """)
    }

    /// RFC 4226, appendix D, gives all 31 bits of the first two steps: 1284755224 and 1094287082.
    @Test(arguments: [(1, 0, "4"), (10, 0, "1284755224"), (9, 30, "094287082")])
    func anyNumberOfDigitsIsTakenFromTheEnd(digits: Int, time: Int, expected: String) throws {
        let uri = "otpauth://totp/a?secret=GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ&digits=\(digits)"
        #expect(try code(uri, at: time) == expected)
    }

    @Test(arguments: [
        "gezdgnbvgy3tqojqge", "GEZD GNBV\u{a0}GY3T-QOJQ GE======\r\n", "\u{feff} GEZDGNBVGY3TQOJQGE\n",
        "OTPAUTH://TOTP/A%20B:why?me@x?issuer=100%&amp;Secret=GEZD+GNBV%20GY3TQOJQGE%3D%3D&algorithm=SHA-1&image=",
        "otpauth://totp?secret=GEZDGNBVGY3TQOJQGE&period=30&period=30&algorithm=HmacSHA1",
    ])
    func aSeedIsReadAsPeoplePasteIt(_ text: String) throws {
        #expect(try CodeGenerator(reading: text.bytes, mayBePassword: true).seed == "12345678901".bytes)
    }

    @Test(arguments: [
        ("ZQZQ1", "neither"), ("", "neither"), ("ZQ=ZQ", "neither"), (String(repeating: "ZQ", count: 5000), "neither"),
        ("otpauth://zqzq/a?secret=ZQZQ", "other than TOTP"), ("otpauth-migration://offline?data=ZQZQ", "Google"),
        ("otpauth://totp/ZQZQ", "no `secret`"), ("otpauth://totp/?secret=ZQZQ&secret=ZQAA", "twice"),
        ("otpauth://totp/?secret=ZQZQ&encoder=steam", "Steam"), ("otpauth://totp/?secret=AA&algorithm=ZQZQ", "unknown"),
        ("otpauth://totp/?secret=ZQZQ&digits=11", "`digits`"), ("otpauth://totp/?secret=ZQZQ&period=0", "`period`"),
        ("otpauth://totp/?secret=AA&period=ZQZQ", "`period`"),
    ])
    func aRefusalNamesItsCauseAndNotTheSeed(text: String, cause: String) throws {
        let error = try #require(throws: VaultError.self) { try code(text, at: 0) }
        #expect(error.problem.contains(cause) && !error.description.lowercased().contains("zq"), "\(error)")
    }
}
