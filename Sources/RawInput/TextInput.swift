import VaultBasics
import VaultSystem

/// Text that can be read more than once, as UTF-8 without a byte-order mark, whichever way it was saved.
package struct TextInput {
    package enum Encoding: Equatable, Sendable {
        case utf8
        case utf16LittleEndian
        case utf16BigEndian
        case windows1252
        /// One that the user named.
        case named(String)

        /// What `iconv` calls it.
        var name: String {
            switch self {
            case .utf8: "UTF-8"
            case .utf16LittleEndian: "UTF-16LE"
            case .utf16BigEndian: "UTF-16BE"
            case .windows1252: "CP1252"
            case .named(let name): name
            }
        }
    }

    package let encoding: Encoding
    /// The size of the byte-order mark, in the first bytes that `open` yields.
    private let markLength: Int
    private let open: () throws -> any ByteSource

    package init(_ bytes: Bytes) throws { try self.init { MemorySource(bytes) } }

    /// Works out the encoding, which can take one pass over everything. `open` starts from the first byte each time.
    package init(open: @escaping () throws -> any ByteSource) throws {
        self.open = open
        let head = try open().read(upTo: 64)
        if head.starts(with: [0xff, 0xfe, 0, 0]) || head.starts(with: [0, 0, 0xfe, 0xff]) {
            throw VaultError(
                .usage, "the text is in UTF-32", remedy: "save it as UTF-8, or import it with --encoding UTF-32")
        } else if head.starts(with: [0xff, 0xfe]) {
            (encoding, markLength) = (.utf16LittleEndian, 2)
        } else if head.starts(with: [0xfe, 0xff]) {
            (encoding, markLength) = (.utf16BigEndian, 2)
        } else if head.count >= 4, (head[0] == 0) != (head[1] == 0),
            (head[2] == 0, head[3] == 0) == (head[0] == 0, head[1] == 0)
        {
            // Every format here starts in ASCII, which UTF-16 pads with zeros.
            (encoding, markLength) = (head[0] == 0 ? .utf16BigEndian : .utf16LittleEndian, 0)
        } else {
            markLength = head.count - head.withoutByteOrderMark.count
            encoding = try Self.utf8OrWindows(open(), isMarked: markLength > 0)
        }
    }

    /// Text in the encoding that `iconv` calls `name`. Nothing is guessed.
    package init(open: @escaping () throws -> any ByteSource, encoding name: String) throws {
        // To iconv, an empty name means the locale's encoding.
        guard !name.isEmpty, (try? Transcoder(from: name)) != nil else {
            throw VaultError(
                .usage, "this system knows no encoding called \(name.quoted)",
                remedy: "give a name that `iconv -l` lists, as in --encoding CP1251")
        }
        self.open = { try TranscodedSource(open(), from: .named(name)) }
        let head = try self.open().read(upTo: 3)
        (encoding, markLength) = (.utf8, head.count - head.withoutByteOrderMark.count)
        guard try markLength > 0 || open().read(upTo: 3) != "\u{feff}".bytes else {
            throw VaultError(
                .usage, "the text is marked as UTF-8, so it is not \(name.quoted)", remedy: "leave out --encoding")
        }
    }

    /// What to tell the user, if the encoding is a guess.
    package var notice: Notice? {
        guard encoding == .windows1252 else { return nil }
        return Notice(
            .whole,
            "the text is not UTF-8, so it was read as Windows-1252; check any accented letters, "
                + "or name the encoding with `vaultctl import --encoding NAME`")
    }

    package func read() throws -> any ByteSource {
        let source = try open()
        _ = try source.read(upTo: markLength)
        return encoding == .utf8 ? source : try TranscodedSource(source, from: encoding)
    }

    /// All of the text, for a format that is parsed in memory.
    package func whole(limit: Int, format: String) throws -> Bytes {
        let bytes = try read().read(upTo: limit + 1)
        guard bytes.count <= limit else {
            throw VaultError(
                .usage, "\(format) can be at most \(limit >> 20) MiB", remedy: "split it, or check the path")
        }
        return bytes
    }

    /// Tells UTF-8 from Windows-1252. Text with some of each is refused, as either reading would spoil a value.
    private static func utf8OrWindows(_ source: any ByteSource, isMarked: Bool) throws -> Encoding {
        var (line, hasUTF8) = (1, isMarked)
        var firstInvalidLine: Int?
        var rest = try source.read(upTo: 1)
        while !rest.isEmpty {
            // A block ends before a byte that starts a character, so that none is split.
            let more = try source.read(upTo: 64 << 10)
            var block = rest + more
            let end = more.isEmpty ? nil : block.suffix(4).lastIndex { !UTF8.isContinuation($0) }
            rest = try end.map { Bytes(block[$0...]) } ?? source.read(upTo: 1)
            block.removeLast(block.count - (end ?? block.count))
            if block.reduce(0, |) >= 0x80 {
                if firstInvalidLine == nil, String(utf8: block) == nil {
                    firstInvalidLine = line + block.lines.prefix { String(utf8: $0) != nil }.count
                }
                // Decoding puts U+FFFD for what is invalid, so any other character beyond ASCII was valid.
                hasUTF8 =
                    hasUTF8 || block.holds("\u{fffd}")
                    || block.string.unicodeScalars.contains { !$0.isASCII && $0 != "\u{fffd}" }
            }
            line = try block.lineAtEnd(startingAt: line)
        }
        guard let firstInvalidLine else { return .utf8 }
        guard !hasUTF8 else {
            throw VaultError.malformed(
                .line(firstInvalidLine), "this is not UTF-8, though other parts of the text are",
                remedy: "retype the accented letters there, or name the encoding with `vaultctl import --encoding NAME`"
            )
        }
        return .windows1252
    }
}

extension Bytes {
    /// The number of the line on which this block ends. Throws at a zero byte, which no text has.
    func lineAtEnd(startingAt first: Int) throws -> Int {
        let line = { (text: Bytes) in text.reduce(first) { $0 &+ ($1 == .lineFeed ? 1 : 0) } }
        // With no early exit from these loops, the compiler has them look at many bytes at once.
        guard reduce(1, Swift.min) > 0 else {
            throw VaultError.malformed(
                .line(line(Bytes(prefix { $0 != 0 }))), "a zero byte shows that this is not text",
                remedy: "check the path; `vaultctl put NAME --file PATH` stores any file whole")
        }
        return line(self)
    }
}
