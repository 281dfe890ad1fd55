import Interchange
import Testing
import VaultBasics

/// The JSON of 1Password, Proton Pass, Dashlane, Enpass and Keeper.
@Suite struct ManagerTests {
    @Test func readsOnePassword() throws {
        let imported = try Imported(
            """
            {"accounts":[{"attrs":{"accountName":"Jo"},"vaults":[{"attrs":{"name":"Home"},"items":[
            {"uuid":"i","favIndex":1,"createdAt":86400,"state":"archived","categoryUuid":"001","future":{"a":"b"},
             "overview":{"title":"mail","subtitle":"jo","url":"u","urls":[{"url":"u"},{"url":"w"}],"tags":["x","y"]},
             "details":{"notesPlain":"n","passwordHistory":[{"value":"old"}],"loginFields":[
              {"designation":"username","value":"jo"},{"designation":"password","value":" p "},{"name":"org","value":"7"}],
              "sections":[{"title":"Card","fields":[{"title":"PIN","value":{"concealed":"1"}},
               {"title":"code","value":{"totp":"ME"}},{"title":"notes","value":{"string":"mine"}},
               {"title":"unset","value":{"string":""}},{"title":"home","value":{"address":{"city":"Ur","zip":""}}}]},
              {"title":"Door","fields":[{"title":"PIN","value":{"concealed":"2"}},{"id":"born","value":{"date":86400}},
               {"title":"scan","value":{"file":{"fileName":"a.pdf"}}}]}]}},
            {"categoryUuid":"112","overview":{"title":"api"},"details":{"sections":[{"fields":[
              {"id":"username","title":"Benutzer","value":{"string":"bot"}},{"id":"credential","value":{"concealed":"t"}}]}]}},
            {"item":{"categoryUuid":"114","overview":{"title":"ssh"},"details":{"sections":[{"fields":[
              {"value":{"sshKey":{"privateKey":"k","metadata":{"publicKey":"pub"}}}}]}]}}},
            {"trashed":true,"overview":{"title":"gone"}}]}]}]}
            """)
        #expect(imported.format == .onePassword)
        #expect(imported.texts == ["Home/mail": " p ", "Home/api": "t", "Home/ssh": "k"])
        #expect(
            imported.fields["Home/mail"] == [
                "username": "jo", "url": "u", "url-2": "w", "notes": "n", "totp": "ME", "org": "7", "PIN": "1",
                "Door.PIN": "2", "Card.notes": "mine", "home.city": "Ur", "born": "1970-01-02", "future.a": "b",
                "type": "login", "tags": "x,y", "favorite": "true", "archived": "true",
                "created": "1970-01-02T00:00:00Z", "passwordHistory": #"[{"value":"old"}]"#,
            ])
        #expect(imported.fields["Home/api"] == ["username": "bot", "type": "api-credential"])
        #expect(imported.fields["Home/ssh"] == ["publicKey": "pub", "type": "ssh-key"])
        #expect(imported.skipped.first == "entry 1: the attachment 'a.pdf' of 'Home/mail'")
        #expect(imported.skipped.last == "1 item in the trash")
    }

    @Test func readsProtonPass() throws {
        let imported = try Imported(
            """
            {"encrypted":true,"userId":"i","vaults":{"id":{"name":"Home","display":{"color":1},"items":[
            {"itemId":"i","state":1,"createTime":1000000000000,"pinned":true,"files":["a.pdf"],"data":{"type":"login",
             "metadata":{"name":"mail","note":"n","itemUuid":"i"},
             "content":{"itemEmail":"jo@a","itemUsername":"","password":"p","urls":["u","w"],"totpUri":"ME","passkeys":[]},
             "extraFields":[{"fieldName":"PIN","type":"hidden","data":{"content":"1"}},
              {"fieldName":"other","type":"totp","data":{"totpUri":"MF"}}]}},
            {"state":1,"data":{"type":"identity","metadata":{"name":"me"},"content":{"city":"Ur","floor":"",
             "extraWorkDetails":[{"fieldName":"desk","data":{"content":"4"}}],
             "extraSections":[{"sectionName":"s","sectionFields":[{"fieldName":"car","data":{"content":"red"}}]}]}}},
            {"state":2,"data":{"metadata":{"name":"gone"}}}]}}}
            """)
        #expect(imported.format == .protonPass && imported.texts == ["Home/mail": "p", "Home/me": ""])
        #expect(
            imported.fields["Home/mail"] == [
                "username": "jo@a", "url": "u", "url-2": "w", "notes": "n", "totp": "ME", "totp-2": "MF", "PIN": "1",
                "pinned": "true", "type": "login", "created": "2001-09-09T01:46:40Z",
            ])
        #expect(imported.fields["Home/me"] == ["city": "Ur", "desk": "4", "car": "red", "type": "identity"])
        #expect(imported.skipped.count == 3 && imported.skipped.last == "1 item in the trash")
        #expect(imported.warnings.isEmpty)
    }

    @Test func readsDashlane() throws {
        let imported = try Imported(
            """
            {"AUTHENTIFIANT":[{"title":"mail","domain":"u","login":"jo","email":"jo@a","secondaryLogin":"j2",
             "password":"p","note":"n"},null],"BANKSTATEMENT":[{"BankAccountName":"giro","BankAccountIBAN":"X1"}],"new":"x"}
            """)
        #expect(imported.format == .dashlane && imported.texts == ["mail": "p", "giro": ""])
        #expect(
            imported.fields["mail"] == [
                "username": "jo", "email": "jo@a", "secondaryLogin": "j2", "url": "u", "notes": "n", "type": "login",
            ])
        #expect(imported.fields["giro"] == ["BankAccountIBAN": "X1", "type": "bankstatement"])
        #expect(imported.skipped == ["entry 2: it is not an object", "'new', which is not a list of entries"])
    }

    @Test func readsEnpass() throws {
        let imported = try Imported(
            """
            {"folders":[{"uuid":"a","title":"Work","parent_uuid":""},{"uuid":"b","title":"EU","parent_uuid":"a"}],"items":[
            {"title":"mail","category":"login","template_type":"login.default","folders":["b","a"],"note":"n","trashed":0,
             "attachments":[{"name":"key.bin","data":"AP8="}],"fields":[{"type":"username","value":""},
              {"type":"email","value":"jo@a"},{"type":"password","label":"Kennwort","value":"p"},
              {"type":"password","label":"Admin","value":"q"},{"type":"totp","value":"ME"},{"type":"url","value":"u"},
              {"type":"text","label":"PIN","value":"1"},{"type":"text","label":"old","value":"2","deleted":1}]},
            {"title":"gone","trashed":1}]}
            """)
        #expect(imported.format == .enpass)
        #expect(imported.values == ["Work/EU/mail": "p".bytes, "Work/EU/mail/key.bin": [0, 255]])
        #expect(
            imported.fields["Work/EU/mail"] == [
                "username": "jo@a", "url": "u", "notes": "n", "totp": "ME", "Admin": "q", "PIN": "1", "type": "login",
                "folder": "Work",
            ])
        #expect(imported.skipped == ["entry 1: the deleted field 'old'", "1 item in the trash"])
    }

    @Test func readsKeeper() throws {
        let imported = try Imported(
            #"""
            {"shared_folders":[{"path":"Team"}],"records":[
            {"uid":1,"title":"db","$type":"login","login":"jo","password":"p","login_url":"u","notes":"n",
             "folders":[{"shared_folder":"Team","folder":"EU\\a\\\\b"},{"folder":"Mine"}],
             "custom_fields":{"$oneTimeCode::1":"ME","$url":["w"],"$text:a:b:1":"c","$host::1":{"port":"22"},"plain":0}},
            {"title":"ssh","custom_fields":{"TFC:Keeper":"MF","$keyPair":{"privateKey":"k","publicKey":"pub"}}}]}
            """#)
        #expect(imported.format == .keeper && imported.texts == [#"Team/EU/a\b/db"#: "p", "ssh": "k"])
        #expect(
            imported.fields[#"Team/EU/a\b/db"#] == [
                "username": "jo", "url": "u", "url-2": "w", "notes": "n", "totp": "ME", "a:b": "c", "host.port": "22",
                "plain": "0", "type": "login", "folder": "Mine",
            ])
        #expect(imported.fields["ssh"] == ["totp": "MF", "publicKey": "pub"] && imported.skipped.isEmpty)
    }

    @Test(arguments: [
        #"{"accounts":[{"name":"a","vaults":["b"]}]}"#, #"{"vaults":{"a":{"items":["b"]}}}"#,
        #"{"records":[{"title":"a","password":"b"}]}"#, #"{"items":[{"title":"a","category":"b"}]}"#,
        #"[{"title":"a","note":"b"}]"#,
    ])
    func otherJSONIsStillReadByPath(text: String) throws {
        let imported = try Imported(text)
        #expect(imported.format == .json && imported.names.allSatisfy { $0.contains("/") })
    }

    @Test func refusesTooManyFieldsAndEncryptedOnes() {
        let many = #"{"AUTHENTIFIANT":[{"a":[\#(String(repeating: "1,", count: 1000))1]}]}"#
        #expect(refusal(many.bytes) == "entry 1: an entry can have at most 1,000 fields, of 1 MB in all")
        let sops = #"{"AUTHENTIFIANT":[{"password":"ENC[AES256_GCM,x]"}],"sops":{"mac":"m"}}"#
        #expect(refusal(sops.bytes) == "this is a file encrypted with sops, which cannot be imported")
    }
}
