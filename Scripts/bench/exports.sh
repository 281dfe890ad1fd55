# shellcheck shell=bash
# Sourced by bench.sh: made-up exports of any size, in each format that `vaultctl import` reads from a file.

# shellcheck disable=SC2034 # bench.sh reads it.
export_formats=(
    csv csv-triples chrome-csv firefox-csv bitwarden-csv keepassxc-csv lastpass-csv protonpass-csv dashlane-csv
    roboform-csv keeper-csv enpass-csv vaultctl-csv
    dotenv json json-rows bitwarden 1password protonpass dashlane enpass keeper keepass-xml
)

# write_export FORMAT COUNT: that many logins, in no order of name, and in 100 folders where the format has them.
# In csv-triples, every title and user name occurs three times, which takes the most memory to name.
write_export() {
    local head='' row tail='' comma=''
    # In a row, @N is the entry's number, @T is a third of that, @F is its folder's, and the rest are these.
    local title='site-@N' user='user-@N@example.com' secret='secret-0123456789-@N' url='https://site-@N.example.com/in'
    local folder='folder-@F' folders='' number
    case $1 in
        csv) head=name,username,password row="$title,$user,$secret" ;;
        csv-triples) head=name,username,password row="site-@T,user-@T@example.com,$secret" ;;
        chrome-csv) head=name,url,username,password,note row="$title,$url,$user,$secret," ;;
        firefox-csv)
            head=url,username,password,httpRealm,formActionOrigin,guid,timeCreated
            row="\"$url\",\"$user\",\"$secret\",,\"$url\",\"{@N}\",\"1700000000000\""
            ;;
        bitwarden-csv)
            head=folder,favorite,type,name,notes,fields,reprompt,login_uri,login_username,login_password,login_totp
            row="$folder,,login,$title,,pin: @N,0,$url,$user,$secret,"
            ;;
        keepassxc-csv)
            head=Group,Title,Username,Password,URL,Notes,TOTP,Icon
            row="\"Root/$folder\",\"$title\",\"$user\",\"$secret\",\"$url\",\"\",\"\",\"0\""
            ;;
        lastpass-csv) head=url,username,password,totp,extra,name,grouping,fav row="$url,$user,$secret,,,$title,$folder,0" ;;
        protonpass-csv)
            head=type,name,url,email,username,password,note,totp,createTime,modifyTime,vault
            row="login,$title,$url,$user,,$secret,,,1700000000,1700000000,$folder"
            ;;
        dashlane-csv)
            head=username,username2,username3,title,password,note,url,category,otpUrl
            row="$user,,,$title,$secret,,$url,$folder,"
            ;;
        roboform-csv)
            head=Name,Url,MatchUrl,Login,Pwd,Note,Folder,RfFieldsV2
            row="$title,$url,$url,$user,$secret,,/$folder,\"Password\$,,,pwd,$secret\""
            ;;
        keeper-csv) row="$folder,$title,$user,$secret,$url,," ;;
        enpass-csv) row="$title,Username,$user,*Password,$secret,Website,$url" ;;
        vaultctl-csv)
            head='Group,Title,Username,Password,URL,Notes,TOTP,Other Fields (vaultctl)'
            row="\"Root/$folder\",\"$title\",\"$user\",\"$secret\",\"$url\",\"\",\"\",\"{\"\"pin\"\":\"\"@N\"\"}\""
            ;;
        dotenv) row="SITE_@N=$secret" ;;
        json) head='{' row="'$title':'$secret'" tail='}' ;;
        json-rows) head='[' row="{'name':'$title','username':'$user','password':'$secret'}" tail=']' ;;
        bitwarden)
            for ((number = 0; number < 100; number++)); do folders+=",{'id':'$number','name':'folder-$number'}"; done
            head="{'encrypted':false,'items':[" tail="],'folders':[${folders#,}]}"
            row="{'id':'@N','folderId':'@F','type':1,'name':'$title','notes':null,'favorite':false,"
            row+="'login':{'uris':[{'match':null,'uri':'$url'}],'username':'$user','password':'$secret'}}"
            ;;
        1password)
            head="{'accounts':[{'attrs':{'accountName':'Jo'},'vaults':[{'items':[" tail="],'attrs':{'name':'Private'}}]}]}"
            row="{'uuid':'@N','createdAt':1700000000,'categoryUuid':'001','overview':{'title':'$title','url':'$url'},"
            row+="'details':{'loginFields':[{'designation':'username','value':'$user'},"
            row+="{'designation':'password','value':'$secret'}]}}"
            ;;
        protonpass)
            head="{'userId':'1','vaults':{'1':{'items':[" tail="],'name':'Personal'}}}"
            row="{'itemId':'@N','state':1,'createTime':1700000000,'data':{'type':'login','metadata':{'name':'$title'},"
            row+="'content':{'itemEmail':'$user','password':'$secret','urls':['$url']}}}"
            ;;
        dashlane)
            head="{'AUTHENTIFIANT':[" tail=']}'
            row="{'title':'$title','login':'$user','password':'$secret','domain':'site-@N.example.com'}"
            ;;
        enpass)
            for ((number = 0; number < 100; number++)); do folders+=",{'uuid':'$number','title':'folder-$number'}"; done
            head="{'items':[" tail="],'folders':[${folders#,}]}"
            row="{'title':'$title','category':'login','template_type':'login.default','folders':['@F'],'fields':["
            row+="{'type':'username','value':'$user'},{'type':'password','value':'$secret'},{'type':'url','value':'$url'}]}"
            ;;
        keeper)
            head="{'records':[" tail=']}'
            row="{'title':'$title','login':'$user','password':'$secret','login_url':'$url','folders':[{'folder':'$folder'}]}"
            ;;
        keepass-xml)
            head='<KeePassFile><Root><Group><Name>Root</Name><Group>' tail='<Name>Web</Name></Group></Group></Root></KeePassFile>'
            row='<Entry><UUID>@N</UUID><Times><CreationTime>gDpB3Q4AAAA=</CreationTime></Times>'
            row+="<String><Key>Title</Key><Value>$title</Value></String><String><Key>URL</Key><Value>$url</Value></String>"
            row+="<String><Key>UserName</Key><Value>$user</Value></String>"
            row+="<String><Key>Password</Key><Value ProtectInMemory='True'>$secret</Value></String></Entry>"
            ;;
        *)
            echo "There is no format '$1'. Choose from: ${export_formats[*]}" >&2
            return 2
            ;;
    esac
    [[ $head != [\[\{]* ]] || comma=,
    # Single quotes above stand for double ones. 7919 is a prime, so the numbers are all different unless it divides COUNT.
    awk -v count="$2" -v head="${head//\'/\"}" -v row="${row//\'/\"}" -v tail="${tail//\'/\"}" -v comma="$comma" 'BEGIN {
        for (parts = 0; match(row, /@[NTF]/); parts++) {
            text[parts] = substr(row, 1, RSTART - 1)
            mark[parts] = substr(row, RSTART + 1, 1)
            row = substr(row, RSTART + 2)
        }
        if (head != "") print head
        for (entry = 0; entry < count; entry++) {
            n = entry * 7919 % count
            value["N"] = n; value["T"] = int(n / 3); value["F"] = n % 100
            for (part = 0; part < parts; part++) printf "%s%d", text[part], value[mark[part]]
            print row (entry + 1 < count ? comma : "")
        }
        if (tail != "") print tail
    }'
}
