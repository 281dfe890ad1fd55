import Interchange
import VaultBasics

/// The JSON and CSV of other password managers, each both named and detected, and text in a named encoding.
struct ManagersTarget: FuzzTarget {
    private enum Reader: UInt8, Mode {
        case onePassword, protonPass, dashlane, enpass, keeper, roboForm, encoding

        var format: ImportFormat {
            [.onePassword, .protonPass, .dashlane, .enpass, .keeper, .roboForm, .csv][Int(rawValue)]
        }
    }

    func seeds() -> [Bytes] {
        let samples: [(Reader, String)] = [
            (
                .onePassword,
                #"{"accounts":[{"attrs":{},"vaults":[{"attrs":{"name":"v"},"items":[{"state":"trashed"},{"createdAt":9,"#
                    + #""overview":{"title":"a","urls":[{"url":"u"}],"tags":["t"]},"details":{"documentAttributes":{},"#
                    + #""loginFields":[{"designation":"password","value":"p"}],"sections":[{"title":"s","fields":["#
                    + #"{"id":"password","value":{"concealed":"c","totp":"t","date":1,"sshKey":{},"x":{"y":[1]}}}]}]}}]}]}]}"#
            ),
            (
                .protonPass,
                #"{"vaults":{"i":{"name":"v","items":[{"state":2},{"files":["f"],"data":{"metadata":{"name":"a"},"#
                    + #""content":{"password":"p","itemEmail":"e","urls":["u"],"sections":[{"sectionFields":[1]}]},"#
                    + #""extraFields":[{"fieldName":"k","data":{"totpUri":"t"}}]}}]}}}"#
            ),
            (.protonPass, "type,name,url,email,password,totp,createTime,vault\nlogin,a,\"u, w\",e,p,t,1,v\n"),
            (.dashlane, #"{"AUTHENTIFIANT":[{"title":"a","login":"u","password":"p"},1],"EMAIL":[{"email":"e"}]}"#),
            (.dashlane, "username,username2,username3,title,password,category,otpUrl\nu,,,a,p,c,t\n"),
            (.dashlane, "type,cc_number,routing_number,name\ncard,1,,a\n"),
            (
                .enpass,
                #"{"folders":[{"uuid":"f","title":"F","parent_uuid":"f"}],"items":[{"trashed":1},{"title":"a","#
                    + #""category":"c","template_type":"t","folders":["f","f"],"attachments":[{"name":"n","data":"aGk="}],"#
                    + #""fields":[{"type":"password","value":"p","history":[1]},{"label":"k","value":"v","deleted":1}]}]}"#
            ),
            (.enpass, "a,Username,u,*Password,p,E-mail,e,One-time code,t,note\nb,*PIN,\n"),
            (
                .keeper,
                #"{"records":[{"title":"a","$type":"t","folders":[{"folder":"a\\b\\\\c"},{"shared_folder":"s"}],"#
                    + #""custom_fields":{"$oneTimeCode::1":"t","$keyPair":{"privateKey":"p"},"$text:k:1":["v"]}}]}"#
            ),
            (.keeper, "f\\g,a,u,p,https://h,n,s#edit,TFC:Keeper,t\n,b,,,,,\n"),
            (.roboForm, "Name,Url,Login,Pwd,Folder,RfFieldsV2\na,h,'@u,p,/f,\"P$,,,pwd,p\",\"TOTP KEY$,,,txt,t\",x\n"),
            (.roboForm, "Name,Login,Pwd,Rf_fields\na,u,p,k:txt:v,P$:pwd:q\n"),
            (.encoding, "name,password\na,b"),
        ]
        return samples.map { $0.seed($1.bytes) }
    }

    func run(_ input: Bytes) throws {
        let (reader, text) = Reader.split(input)
        // This code page has gaps, and letters that it holds back until it sees the next.
        let encoding = reader == .encoding ? "CP1255" : nil
        for format in [reader.format, nil] {
            try ImportTarget.check(ImportPlan(open: { MemorySource(text) }, format: format, encoding: encoding))
        }
    }
}
