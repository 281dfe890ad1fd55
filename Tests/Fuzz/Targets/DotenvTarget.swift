import ExportFormats
import Interchange
import VaultBasics

/// Dotenv text, and the same bytes as a value that is exported and read back.
struct DotenvTarget: FuzzTarget {
    func seeds() -> [Bytes] {
        [
            "# c\nexport A = b # c\nB=\"x\\n\\\"${y}\"\nC='it'\\''s \\'a\\'\n'\nD=`x`\nA=x#y".bytes,
            "\u{feff}A=1\r\nB='2\r\n3'\r\n".bytes, [0xff, 0xfe, 0x41, 0, 0x3d, 0, 0x3d, 0xd8, 0, 0xde],
            [0x41, 0x3d, 0xe9, 0x80],
        ]
    }

    func run(_ input: Bytes) throws {
        if String(utf8: input) != nil, !input.contains(0) {
            for format in [PlaintextFormat.dotenv, .shell] {
                var document = PlaintextDocument(format, below: nil)
                must("any text can be exported") { for name in ["a", "b"] { try document.add(name, value: input) } }
                let values = must("an export can be read") { try Dotenv.parse(document.bytes).map(\.value.bytes) }
                require(values == [input, input], "an export carries each value exactly")
            }
        }
        let keys = try Dotenv.parse(input).map(\.key)
        require(Set(keys).count == keys.count && !keys.contains(""), "each key is there once")
    }
}
