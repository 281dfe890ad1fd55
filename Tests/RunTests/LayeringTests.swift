import TestSupport
import Testing
import VaultBasics

/// `--override`, `--keep-case`, fields and `--base`, within one account.
@Suite struct LayeringTests {
    @Test func theLaterOfAnyTwoSourcesWins() throws {
        let sandbox = try Sandbox.withVault(["p/v": "prefix", "e": "env", "f": "file", "d": "dotenv"])
        try sandbox.write(".env", "V={{ vault:d }}\n")
        let sources = ["prefix": "--prefix p", "env": "-e V=e", "file": "--file V=f", "dotenv": "--env-file .env"]
        let show = #"sh -c 'case $V in /proc/*) cat $V;; *) printf $V;; esac'"#
        for (first, earlier) in sources {
            for (second, later) in sources where first != second {
                let outcome = try sandbox.shell("vaultctl run \(earlier) --override \(later) -- \(show)")
                #expect(outcome.stdout == second, "\(earlier) \(later): \(outcome)")
            }
        }
    }

    @Test func whatIsOverriddenIsNeitherReadNorLogged() throws {
        let sandbox = try Sandbox.withVault(["base/a": "one", "base/b": "holds\0", "live/b": "two"])
        try sandbox.write("first.env", "A={{ vault:gone }}\nC=first\nD=kept\n")
        try sandbox.write("second.env", "C=second\n")
        try sandbox.check(
            """
            $ vaultctl run --override --env-file first.env --file B=gone --prefix base --prefix live --env-file second.env -- printenv A B C D
            one
            two
            second
            kept
            $ vaultctl log --json | jq -c '.entries[] | select(.command == "run") | .names'
            ["base/a","live/b"]
            $ vaultctl run --prefix base --prefix live -- true
            2> vaultctl: error: 'base/b' and 'live/b' would both be the variable 'B'
            2> vaultctl: hint: add --override to let the later one win, or leave one out
            exit 125
            $ vaultctl run --env-file first.env --env-file second.env -- true
            2> vaultctl: error: the value in 'first.env': line 2 and the value in 'second.env': line 1 would both be the variable 'C'
            2> vaultctl: hint: add --override ...
            exit 125
            $ vaultctl run --override --prefix live --prefix lvie -- true
            2> vaultctl: error: there is no item at or below 'lvie'
            2> ...
            exit 125
            """)
    }

    @Test func keepsCaseAndNeverChoosesWithinOnePrefix() throws {
        try Sandbox.withVault(["p/TF_VAR_db-name": "one", "p/key": "two", "p/KEY": "three"]).check(
            """
            $ vaultctl run --keep-case --prefix p -- printenv TF_VAR_db_name key KEY
            one
            two
            three
            $ vaultctl run --override --prefix p -e KEY=p/key -- true
            2> vaultctl: error: 'p/KEY' and 'p/key' would both be the variable 'KEY'
            2> vaultctl: hint: rename one with `vaultctl mv`, or choose a narrower prefix
            exit 125
            """)
    }

    @Test func aHashStartsAFieldUnlessAnItemHasThatName() throws {
        let long = String(repeating: "n", count: 1024)
        try Sandbox.withVault().check(
            """
            $ for n in db 'C#' \(long); do printf hunter2 | vaultctl put -q $n --field user=jo-${n:0:2} --field url/=u; done
            $ vaultctl run -e A=db#user -e B=C##user -e C=C# -e D=C## -e E=db#url/ -e F=\(long)#user -- printenv A B C D E F | xargs
            jo-db jo-C# hunter2 hunter2 u jo-nn
            $ vaultctl run --file U=db#user -- sh -c 'cat $U'
            jo-db
            $ printf whole | vaultctl put -q db#user; vaultctl run -e A=db#user -- printenv A
            whole
            $ vaultctl log --json | jq -c '.entries[-1].names'
            ["db#user"]
            $ vaultctl run -e A=db#usr -- true
            2> vaultctl: error: there is no item 'db#usr', and 'db' has no field 'usr'
            2> vaultctl: hint: it has 'url/', 'user'
            exit 125
            $ for n in no#user db# '#user'; do vaultctl run --json -e A=$n -- true 2>&1 | jq -r '.error | "\\(.code) \\(.message)"'; done
            3 there is no item 'no#user', and there is no item 'no'
            3 there is no item 'db#'
            3 there is no item '#user'
            exit 125
            """)
    }

    @Test func onlyNamesThatStartWithADotAreBelowTheBase() throws {
        let sandbox = try Sandbox.withVault(["db": "top", "C#/live/api/key": "key"])
        try sandbox.write("t", "T={{ vault:./db }},{{ vault:./db#user }},{{ vault:db }}\n")
        try sandbox.check(
            """
            $ printf low | vaultctl put -q C#/live/db --field user=jo; vaultctl inject -i t --base C#/live/
            T=low,jo,top
            $ vaultctl run --base C#/live --env-file t -e U=./db#user --file F=./db --prefix ./api -- sh -c 'echo $T $U $KEY $(cat $F)'
            low,jo,top jo key low
            $ vaultctl run --base C#/live --prefix ./ -- printenv API_KEY DB
            key
            low
            $ vaultctl run --base C#/live -e A=db -- printenv A
            top
            2> vaultctl: warning: --base changes nothing, as no name starts with ./
            $ vaultctl inject -i t
            2> vaultctl: error: 't': line 1: the name './db' is relative, and there is no base
            2> vaultctl: hint: add --base PREFIX, or write the whole name
            exit 2
            $ vaultctl inject -i t --base test
            2> vaultctl: error: 't': line 1: there is no item 'test/db'
            2> ...
            exit 3
            $ for b in ./x /x a//b //work ''; do vaultctl inject -i t --base "$b" 2>/dev/null; echo $?; done | xargs
            2 2 2 2 2
            $ for n in ./../db ../db ./ . .//db //a //a/ ///db //-a/db; do echo "{{ vault:$n }}" | vaultctl inject --base C# 2>/dev/null; echo $?; done | xargs
            2 2 2 2 2 2 2 2 2
            """)
    }

    @Test func limitsWhatAllLayersAddUpTo() throws {
        try Sandbox().check(
            """
            $ seq -f V%g= 50001 >many; vaultctl run --override --env-file many -- true
            2> vaultctl: error: there are more than 50,000 variables to set
            2> ...
            exit 125
            $ vaultctl run --override --env-file{,,,}=many -- true
            2> vaultctl: error: the sources set more than 200,000 variables, counting those that are overridden
            2> ...
            exit 125
            $ echo A=1 >one; head -c 64M /dev/zero | vaultctl run --env-file one --env-file - -- true
            2> vaultctl: error: with standard input, the dotenv files add up to more than 64 MiB
            2> ...
            exit 125
            """)
    }

    @Test func maskingWarnsOfShortValuesByName() throws {
        let sandbox = try Sandbox.withVault(["port": "54321\n", "six": "sixsix", "blank": "\n", "padded": "   q1   "])
        try sandbox.check(
            """
            $ vaultctl run --mask -e A=port -e B=port -e C=six -e D=blank -- echo 654321
            6***
            2> vaultctl: warning: 'port' is so short that --mask may hide ordinary output too; put a value that is no secret in an --env-file
            $ printf hunter2 | vaultctl put -q db --field={a,b,c,d,e}=jo; vaultctl run --mask --file P=padded $(printf -- '-e %s=db#%s ' a a b b c c d d e e) -- true
            2> vaultctl: warning: 'padded', 'db#a', 'db#b', 'db#c', 'db#d' and 1 more are so short that ...
            $ vaultctl run -e A=port -- true; vaultctl run -q --mask -e A=port -- true; vaultctl run --mask --override -e A=port -e A=six -- true
            """)
    }
}
