import Interchange
import TestSupport
import Testing
import VaultBasics

/// Inputs that are read a part at a time, and what happens when memory runs out all the same.
@Suite struct LargeInputTests {
    /// More than is parsed at once, or kept in memory.
    private static let blanks = String(repeating: " ", count: 1_200_000)

    @Test func jsonMayNameItsFoldersAndVaultsAfterTheirEntries() throws {
        let bitwarden = try Imported(
            #"{"items":[\#(Self.blanks){"type":1,"name":"a\"]","folderId":"f","login":{"password":"p\\"}}],"#
                + #""folders":[{"id":"f","name":"F"}],"encrypted":false}"#)
        #expect(bitwarden.texts == ["F/a\"]": "p\\"])
        let proton = try Imported(
            #"{"vaults":{"1":{"items":[{"data":{"metadata":{"name":"a"}}}\#(Self.blanks)],"name":"V"}},"x":[1]}"#)
        #expect(proton.names == ["V/a"] && proton.skipped == ["'x', which is not a list of entries"])
    }

    @Test(arguments: ["1 2]}", "nullx]}", "1.,2]}", "1,]}", "1}}", "{\"b\" 1}]}", "\"b\n\"]}", "1]} x", "[[", "1]"])
    func aMistakeInALargeListIsTheOneThatTheParserFinds(ending: String) {
        let text = "{\"a\":[\n\(Self.blanks)\n\(ending)".bytes
        let expected = #expect(throws: JSON.SyntaxError.self) { try JSON(parsing: text[...]) }
        #expect(refusal(text) == expected.map { "line \($0.line): \($0.problem)" })
    }

    @Test func aGroupsEntriesComeBeforeThoseOfItsGroupsWhereverTheyStand() throws {
        let entry = { "<Entry><String><Key>Title</Key><Value>\($0 as String)</Value></String></Entry>" }
        let imported = try Imported(
            "<KeePassFile><Root><Group>\(entry("a"))<Group><Group>\(entry("c"))<Name>H</Name></Group><Name>G</Name></Group>"
                + "\(entry("b"))<Group>\(entry("d"))<UUID>bin</UUID></Group></Group></Root>"
                + "<Meta><RecycleBinUUID>bin</RecycleBinUUID></Meta></KeePassFile>")
        #expect(imported.names == ["a", "b", "G/H/c"] && imported.skipped == ["1 item in the trash"])
    }

    @Test(arguments: ["\n", "\r\n", "\r"]) func aDotenvValueMaySpanManyReads(ending: String) throws {
        let lines = [String](repeating: "line", count: 30_000)
        let imported = try Imported((["A=1", "B='"] + lines + ["'", "A=2"]).joined(separator: ending))
        #expect(imported.names == ["A", "B"])
        #expect(imported.texts == ["A": "2", "B": "\n" + lines.joined(separator: "\n") + "\n"])
        #expect(imported.warnings == ["line 30004: 'A' is set again, and replaces the value on line 1"])
    }

    @Test func whatIsSetAsideComesBackAndIsSealedOnTheDisk() throws {
        let sandbox = try Sandbox()
        let text = String(repeating: "hunter2 ", count: 300_000).bytes
        let spool = try Spool(MemorySource(text), in: sandbox.path("."), limit: text.count)
        #expect(try spool.open().read(upTo: .max).isIdentical(to: text))
        #expect(try spool.read(1_000_001..<2_399_999) == text[1_000_001..<2_399_999])
        // The file has no name, so it is reached through this process's descriptors.
        let found = try sandbox.shell(
            #"for file in $(find /proc/$PPID/fd -lname "$(pwd -P)/*"); do grep -c hunter2 "$file"; done"#)
        #expect(found.stdout == "0\n")
        #expect(throws: VaultError.self) { try spool.write([0]) }
    }

    @Test func theTextThatIsKeptAroundEntriesHasALimit() throws {
        let name = String(repeating: "x", count: 1 << 20)
        var retained = RetainedText()
        for _ in 0..<64 { try retained.add(name, nil, name) }
        #expect(throws: VaultError.self) { try retained.add("x") }
    }

    @Test func aValueThatNeedsLittleMemoryIsNotRefusedForItsPunctuation() throws {
        let outcome = try importing(#"printf '{"a":"'; head -c 400000 /dev/zero | tr '\0' ,; echo '"}'"#)
        #expect(outcome.status == 0 && outcome.stdout == "a\n", "\(outcome.stderr)")
    }

    /// Each input has 700 entries of 60,000 bytes, which would not fit under the limit together.
    @Test(arguments: [
        ("name,password", "a%d,p%s", ""), ("", "A%d=p%s", ""), ("{", #""a%d":"p"%s,"#, #""z":null}"#),
        (
            "<KeePassFile><Root><Group>", "<Entry><String><Key>Title</Key><Value>a%d</Value></String>%s</Entry>",
            "</Group></Root></KeePassFile>"
        ),
    ])
    func aPipeNeedNotFitInMemory(head: String, row: String, tail: String) throws {
        let outcome = try importing(
            "echo '\(head)'; for n in $(seq 700); do printf '\(row.replacing("%s", with: "%60000s"))\\n' $n ''; done; "
                + "echo '\(tail)'", options: "--dry-run")
        #expect(outcome.status == 0 && outcome.stderr.contains("would import 700 items"), "\(outcome.stderr)")
    }

    @Test func aLackOfMemoryIsAnErrorAndStoresNothing() throws {
        let outcome = try importing(#"printf '{"a":"1","b":"'; head -c 10000000 /dev/zero | tr '\0' x; echo '"}'"#)
        #expect(outcome.status == 1 && outcome.stdout == "")
        #expect(
            outcome.stderr.contains("there is not enough memory") && outcome.stderr.contains("hint: raise the limit"))
    }

    /// Imports what `script` prints in 40 MiB, and then lists the vault.
    private func importing(_ script: String, options: String = "") throws -> Outcome {
        try Sandbox.withVault().shell(
            "{ \(script); } | (ulimit -d 40960; vaultctl import - \(options)); status=$?; vaultctl list; exit $status")
    }
}
