/// The script for fish 3.4 or later.
enum FishCompletion {
    static var script: String {
        #"""
        # Completion of vaultctl for fish, from `vaultctl completions fish`.

        function __vaultctl_table
            switch $argv[1]
        \#(cases.joined(separator: "\n"))
                case '*'
                    return 1
            end
        end

        function __vaultctl_value -a topic flag
            __vaultctl_table "value:$topic:$flag"; or __vaultctl_table "value:global:$flag"
        end

        function __vaultctl_complete
            set -l words (commandline -opc)[2..]
            set -l current "$(commandline -ct | string unescape)"
            set -l topic ''
            set -l lead ''
            set -l kind none
            set -l flag; set -l named; set -l ended; set -l vault; set -l account; set -l operands

            while set -q words[1]
                set -l word $words[1]
                set -e words[1]
                if test -z "$flag$ended"
                    set -l parts (string match -r -- '^(?|(--[^=]*)=(.*)|(-a)(.+))$' $word)
                    and set flag $parts[2]
                    and set word $parts[3]
                end
                if test -n "$flag"
                    contains -- $flag --vault; and set vault --vault=(string replace -r -- '^(~|\$HOME)/' $HOME/ $word)
                    contains -- $flag --account -a; and set account --account=$word
                    set flag
                else if test -z "$ended"; and string match -q -- -- $word
                    set ended 1
                    if __vaultctl_table "runs:$topic" >/dev/null
                        complete -C "$(string join ' ' -- (string escape -- $words) "$(commandline -ct)")"
                        return
                    end
                else if test -z "$ended"; and string match -qr -- '^-.' $word
                    __vaultctl_value $topic $word >/dev/null; and set flag $word
                else if test -n "$named"
                    set -a operands $word
                else
                    set topic "$(string trim -- "$topic $word")"
                    __vaultctl_table "operands:$topic" >/dev/null; and set named 1
                end
            end
            if test -z "$flag$ended"; and set -l parts (string match -r -- '^(--[^=]*)=(.*)$' $current)
                set flag $parts[2]
                set lead $flag=
                set current $parts[3]
            end

            if test -n "$flag"
                set kind "$(__vaultctl_value $topic $flag)"
            else if test -z "$ended"; and string match -q -- '-*' $current
                __vaultctl_table "options:$topic"
                __vaultctl_table options:global
            else if test -n "$named"
                set -l kinds (__vaultctl_table "operands:$topic")
                set kind $kinds[(math min (count $kinds), (count $operands) + 1)]
            else
                __vaultctl_table "words:$topic"
            end
            if string match -q -- '=*' $kind; and set -l parts (string match -r -- '^([^=]*=)(.*)$' $current)
                set kind (string sub -s 2 -- $kind)
                set lead $lead$parts[2]
                set current $parts[3]
            end

            set -l query \#(CompletionTable.query) $vault
            set -l offered
            switch $kind
                case item
                    set offered ($query $account list </dev/null 2>/dev/null)
                case account
                    set offered ($query account list </dev/null 2>/dev/null | string replace -r '  +[a-z-]+(  .*)?$' '')
                case topic
                    set offered (__vaultctl_table "words:$operands")
                case file
                    set offered (__fish_complete_path $current)
                case directory
                    set offered (__fish_complete_directories $current '')
                case ',*'
                    set offered (string split -n , -- $kind)
            end
            string join \n -- $lead$offered
        end

        complete -c vaultctl -e
        complete -c vaultctl -f -a '(__vaultctl_complete)'

        """#
    }

    private static var cases: [String] {
        CompletionTable.rows.flatMap { key, entries in
            let words = entries.map { entry in quote(entry.word) + (entry.help.map { #"\t"# + quote($0) } ?? "") }
            return ["        case \(quote(key))", #"            printf '%s\n' "# + words.joined(separator: " ")]
        }
    }

    private static func quote(_ text: String) -> String {
        "'" + text.map { $0 == "'" || $0 == "\\" ? "\\\($0)" : String($0) }.joined() + "'"
    }
}
