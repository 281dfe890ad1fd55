import HTTP
import Store
import TestSupport
import Testing
import VaultBasics
import XMLTree

@Suite(.needsServers) struct S3Tests {
    @Test func refusalsSayWhatIsWrong() throws {
        let place = try TestStore(.s3)
        func check(
            _ url: String, region: String = "us-east-1", credentials: S3Credentials? = nil, isPinned: Bool = true,
            _ kind: VaultError.Kind, _ text: String
        ) throws {
            var address = try StoreAddress(url, endpoint: S3Server.shared.get().endpoint, region: region)
            address.trust = try place.address().trust
            if !isPinned { address.trust.pins = [try Pin("sha256//" + String(repeating: "A", count: 43) + "=")] }
            let store = try address.open(
                s3: { try credentials ?? place.credentials() }, relay: { throw HarnessError("") })
            expectFailure(kind, text) { try store.get("a/b", limit: 1) }
            expectFailure(kind, text) { try store.list("a", after: "", limit: 1) }
            expectFailure(kind, text) { try store.put("a/b", sample(200_000)) }
        }
        try check("s3://no-such-bucket", .usage, "there is no bucket")
        // moto serves a bucket in any region.
        if S3Server.hasMinIO { try check(place.url, region: "eu-west-1", .usage, "--region us-east-1") }
        try check(
            place.url, credentials: S3Credentials(keyID: S3Server.keyID, secret: [1]), .denied, "refused the cred")
        try check(place.url, credentials: S3Credentials(keyID: "nobody", secret: [1]), .denied, "refused the cred")
        try check(place.url, isPinned: false, .busy, "matches no pin")
    }

    /// moto checks a signature against the unescaped path, and so refuses these.
    @Test(.needsMinIO) func anOddPrefixIsSignedAsItIsSent() throws {
        let place = try TestStore(.s3)
        var address = try StoreAddress(
            place.url + "/ä b+c&d=<e>%", endpoint: S3Server.shared.get().endpoint, region: "us-east-1")
        address.trust = try place.address().trust
        let store = try address.open(s3: place.credentials, relay: { throw HarnessError("") })
        try store.put("a/b", [7])
        #expect(try store.get("a/b", limit: 1) == [7] && store.list("a", after: "a", limit: 9) == ["b"])
        #expect(place.sandbox.exists("\(place.objects)/ä b+c&d=<e>%/a/b"))
    }

    @Test func noUploadIsLeftBehind() throws {
        let (team, server) = try (Team(.s3), S3Server.shared.get())
        let bucket = try #require(team.place.bucket)
        func uploads() throws -> Int? {
            let reply = try server.request("GET", "/\(bucket)?prefix=team%2Fpiece&uploads=", from: team.place.sandbox)
            return XML(parsing: try reply.succeeded().stdoutBytes)?.all("Upload").count
        }
        let size = S3Store.partSize + 1
        var during: Int?
        let failing = Body(size: size) { range in
            guard range.upperBound == size else { return Bytes(zeros: range.count) }
            during = try uploads()
            throw HarnessError("the source has gone")
        }
        #expect(throws: HarnessError.self) { try team.store.put("piece", ObjectContent(failing)) }
        #expect(try during == 1 && uploads() == 0)

        // What a process leaves when it is killed.
        try server.request("POST", "/\(bucket)/team/piece?uploads=", from: team.place.sandbox).succeeded()
        #expect(try uploads() == 1)
        try team.store.put("piece", Bytes(zeros: size))
        #expect(try uploads() == 0)
    }

    /// The relay is a client of S3 two hours ahead of it, and this process a client of the relay two hours behind.
    @Test func skewedClocksAreCorrected() throws {
        let team = try Team(at: TestStore(.relayOverS3, launcher: ["faketime", "-f", "+2h"]))
        #expect(try team.send(team.request("GET", "list/members")) == "401 clock")
        #expect(try team.store.list("\(team.account)/members", after: "", limit: 9) == ["\(team.chain.head)"])
    }

    @Test func repliesAreParsedWithinLimits() {
        let text = #"<?xml version="1.0"?> <!-- a --><A x="/>"><B>&lt;&#34;&#x41;<![CDATA[<&]]></B><C/></A> "#
        let xml = XML(parsing: ("\n " + text).bytes)
        #expect(xml?.name == "A" && xml?["B"] == "<\"A<&" && xml?["C"] == "")
        let deep = String(repeating: "<a>", count: 17) + String(repeating: "</a>", count: 17)
        let wide = "<a>" + String(repeating: "<b/>", count: XML.elementLimit) + "</a>"
        for bad in [
            "", "<a>", "<a></b>", "<a/><a/>", "<a>&own;</a>", "<a>&#xd800;</a>", "<!DOCTYPE a><a/>",
            #"<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>"#, deep, wide,
        ] {
            #expect(XML(parsing: bad.bytes) == nil, "\(bad.prefix(30))")
        }
    }
}
