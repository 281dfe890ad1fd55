import Interchange
import Testing
import VaultBasics

/// The CSV of Proton Pass, Dashlane, Enpass, Keeper and RoboForm.
@Suite struct ManagerCSVTests {
    @Test func protonPassAndDashlaneKeepTheirNamesUnlessTheFormatIsNamed() throws {
        let proton = """
            type,name,url,email,username,password,note,totp,createTime,modifyTime,vault
            login,mail,"u, w",jo@a,,p,n,ME,86400,0,Home
            """
        let dashlane = "username,username2,username3,title,password,note,url,category,otpUrl\njo,j2,,mail,p,n,u,Home,ME"
        for (text, format) in [(proton, ImportFormat.protonPass), (dashlane, .dashlane)] {
            let (detected, named) = (try Imported(text), try Imported(text, format: format))
            #expect(detected.texts == ["mail": "p"] && detected.fields["mail"]?["totp"] == "ME")
            #expect(detected.warnings.first?.hasSuffix("add `--format \(format)` to make it the folder") == true)
            #expect(named.texts == ["Home/mail": "p"] && named.warnings.isEmpty)
        }
        #expect(
            try Imported(proton, format: .protonPass).fields["Home/mail"] == [
                "username": "jo@a", "url": "u", "url-2": "w", "notes": "n", "totp": "ME", "type": "login",
                "created": "1970-01-02T00:00:00Z",
            ])
        #expect(
            try Imported(dashlane, format: .dashlane).fields["Home/mail"] == [
                "username": "jo", "username2": "j2", "url": "u", "notes": "n", "totp": "ME", "type": "login",
            ])
    }

    @Test func readsDashlanesFilesWithoutPasswords() throws {
        #expect(
            try Imported("title,note,category\nwifi,n,Home").fields == ["Home/wifi": ["notes": "n", "type": "note"]])
        let cards = try Imported("type,account_name,cc_number,routing_number,name\npayment_card,Jo,41,,visa")
        #expect(cards.fields == ["visa": ["type": "payment_card", "accountname": "Jo", "cc_number": "41"]])
        #expect(cards.warnings.isEmpty)
    }

    @Test(arguments: [",", ";", "\t"]) func readsKeeperWithoutAHeader(separator: String) throws {
        // The last row's password and label would pass for a header.
        let text = #"""
            My export
            Work\EU,db,jo,p,https://u,n,Team#edit#reshare,TFC:Keeper,ME,PIN,1
            ,me,,password,,,,Name,Jo
            """#.replacing(",", with: separator)
        let imported = try Imported(text)
        #expect(imported.format == .keeper && imported.texts == ["Team/Work/EU/db": "p", "me": "password"])
        #expect(
            imported.fields["Team/Work/EU/db"] == [
                "username": "jo", "url": "https://u", "notes": "n", "totp": "ME", "PIN": "1",
            ])
        #expect(imported.warnings.count == 1 && imported.skipped.count == 1)
        #expect(try Imported(",db,jo,p".replacing(",", with: separator), format: .keeper).texts == ["db": "p"])
    }

    @Test func otherTablesAreNotTakenForKeepersOrEnpasss() throws {
        let seed = "Root,db,jo,p,https://u,n,otpauth://totp/a?secret=ME,0,2020,2020"
        for text in [
            seed, "db,https://u,jo,p,,,", "Root,db,jo,p,https://u,n,,0,2020", "otpauth://a,b,,,https://u,p,jo",
        ] {
            #expect(refusal(text.bytes)?.contains("no header") == true)
        }
        #expect(try Imported("name,password,a,b,link,c,d\ndb,p,,,https://u,,").texts == ["db": "p"])
        #expect(try Imported("id,Username,x,*Password,y\n1,jo,2,p,3").texts == ["jo": "p"])
    }

    @Test(arguments: [",", ", "]) func readsEnpassWithoutAHeader(separator: String) throws {
        let text = "mail,Username,jo,*Password,p,One-time code,ME,Website,,n\nvisa,*CVC,1,*Password,\nTotal,,1\n"
        let imported = try Imported(text.replacing(",", with: separator))
        #expect(imported.format == .enpass && imported.texts == ["mail": "p", "visa": ""])
        #expect(imported.fields == ["mail": ["username": "jo", "totp": "ME", "notes": "n"], "visa": ["CVC": "1"]])
    }

    @Test func readsBothFormsOfRoboForm() throws {
        let newer = try Imported(
            """
            Name,Url,MatchUrl,Login,Pwd,Note,Folder,RfFieldsV2
            mail,u,,jo,'@p,n,/Work/EU,"User ID$,,,txt,jo","Password$,,,pwd,'@p","TOTP KEY$,,,txt,ME","PIN,,,pwd,""1,2""\",odd
            """)
        #expect(newer.texts == ["Work/EU/mail": "@p"])
        #expect(
            newer.fields["Work/EU/mail"] == [
                "username": "jo", "url": "u", "notes": "n", "totp": "ME", "PIN": "1,2", "field": "odd",
            ])
        let older = try Imported("Name,Url,Login,Pwd,Note,Folder,Rf_fields\nmail,,,'@p,,,Password$:pwd:'@p,PIN:txt:1:2")
        #expect(older.texts == ["mail": "'@p"] && older.fields == ["mail": ["PIN": "1:2"]])
    }
}
