import Interchange
import TestSupport
import Testing
import VaultBasics

/// Files that resemble another manager's, and entries that hold one thing twice.
@Suite struct LookalikeTests {
    @Test(arguments: [
        "System,Username,URL,Password,Notes\nnas,root,nas.lan,hunter2,prod\nrouter,user,10.0.0.1,Password,x\n",
        "Name,Username,Password,Notes,URL (https://x),Owner,Tags\nmail,jo,hunter2,n,https://m.example,al,t\n",
    ])
    func aHeaderWins(_ text: String) throws {
        let imported = try Imported(text)
        #expect(imported.format == .csv && imported.texts.values.contains("hunter2"))
    }

    @Test func aHeaderInAnotherLanguageIsNotTakenForARowOfKeepers() {
        #expect(throws: VaultError.self) {
            try Imported(
                "Titel,Benutzer,Passwort,Notiz,Adresse,Tags,Datum\nmail,jo,hunter2,n,https://m.example,t,2024\n")
        }
    }

    @Test func aNoteOfEnpasssMayStartWithAStar() throws {
        #expect(try Imported(#"Bank,Username,jo,*Password,pw,"* PIN 1234",,"#).fields["Bank"]?["notes"] == "* PIN 1234")
    }

    private func keePass(_ entries: [String]) throws -> Imported {
        let list = entries.map { "<Entry><String><Key>Title</Key><Value>server</Value></String>\($0)</Entry>" }.joined()
        return try Imported("<KeePassFile><Root><Group><Name>Root</Name>\(list)</Group></Root></KeePassFile>")
    }

    @Test func theSeedIsTheOneThatKeePassXCUses() throws {
        let uri = "otpauth://totp/x?secret=JBSWY3DPEHPK3PXP"
        let fields = [("TOTP Seed", "GEZDGNBV"), ("otp", uri)].map {
            "<String><Key>\($0)</Key><Value>\($1)</Value></String>"
        }
        #expect(try keePass([fields.joined()]).fields["server"]?["totp"] == uri)
    }

    @Test func anAttachmentNamesItsEntryIfTheTitleDoesNot() throws {
        let imported = try keePass(["", "<Binary><Key>id</Key><Value>a2V5</Value></Binary>"])
        #expect(imported.notes.warnings.kept.map(\.text) == ["the attachment 'server/id' belongs to 'server-2'"])
    }
}
