import Basics
import Crypto

/// Something that was done to an account.
package struct Activity: Equatable, Sendable {
    package enum Action: Int, Sendable, CustomStringConvertible {
        case read = 1
        case write = 2
        case remove = 3
        case expire = 4
        /// Names, sizes or times were seen, but no value.
        case list = 5
        /// Every value was read.
        case export = 6
        /// Keys, slots or settings were used or changed, as the command's name says.
        case manage = 7
        /// The server confirmed the sign-in, or its state changed. The name is the new state.
        case signIn = 8
        /// An access token was handed out.
        case token = 9
        /// Policy was asked about the capability that is named, and allowed it.
        case allow = 10
        /// Policy denied something. The name is the capability and the reason.
        case deny = 11

        package var description: String {
            ["read", "write", "remove", "expire", "list", "export", "manage", "sign-in", "token", "allow", "deny"][
                rawValue - 1]
        }
    }

    package let action: Action
    package var names: [String]
    /// How many more items were affected than `names` has room for.
    package var unnamed = 0
    /// When a `put` to the inbox was made, and by whom. Anything else is done now, by this process.
    var origin: (time: Timestamp, user: Int)?

    init(_ action: Action, names: [String] = [], origin: (time: Timestamp, user: Int)? = nil) {
        self.action = action
        self.names = names
        self.origin = origin
    }

    package static func == (left: Self, right: Self) -> Bool {
        (left.action, left.names, left.unnamed) == (right.action, right.names, right.unnamed)
    }
}

/// What gave a process the keys of an account.
package struct Access: Equatable, Sendable {
    package enum Way: Int, Sendable, CustomStringConvertible {
        case credential = 1
        case agent = 2
        case device = 3
        case inbox = 4

        package var description: String { ["credential", "agent", "device", "inbox"][rawValue - 1] }
    }

    package let way: Way
    /// The slot that the credential opened, or that unlocked the agent.
    package var slot: Label?
}

/// One link of an account's log. It never holds a value.
package struct LogEntry: Equatable, Sendable {
    static let hashSize = 16

    /// Counts from 1, and never repeats.
    package let number: Int
    /// The hash of the entry before.
    let previous: Bytes
    /// The boot during which it was written, since only a restart can lose what was not synced.
    let boot: Bytes
    package let time: Timestamp
    package let user: Int
    package let access: Access
    package let command: String
    package let activity: Activity
    /// Whether entries are known to be missing before this one. It is set later, so the hash leaves it out.
    package internal(set) var followsGap = false

    var hash: Bytes {
        let hash = StreamHash()
        hash.write(encoded.dropFirst())
        return Bytes(hash.finish().prefix(Self.hashSize))
    }

    package var encoded: Bytes {
        BinaryWriter.encode { writer in
            writer.flag(followsGap)
            writer.i64(number)
            writer.raw(previous)
            writer.counted(boot)
            writer.time(time)
            writer.u32(user)
            writer.u8(access.way.rawValue)
            writer.text(access.slot?.description ?? "")
            writer.text(command)
            writer.u8(activity.action.rawValue)
            writer.list(activity.names) { $0.text($1) }
            writer.i64(activity.unnamed)
        }
    }
}

extension LogEntry {
    package init(decoding bytes: Bytes) throws {
        self = try BinaryReader.decode(bytes, of: "an entry of the log") { reader in
            let (followsGap, number) = try (reader.flag(), reader.generation())
            let (previous, boot, time, user) = try (
                reader.raw(Self.hashSize), reader.counted(), reader.time(), reader.u32()
            )
            let (way, slot): (Access.Way, String) = try (reader.choice(), reader.text())
            let command = try reader.text()
            var activity = try Activity(reader.choice(), names: reader.list(limit: .max) { try $0.text() })
            activity.unnamed = try reader.i64()
            return LogEntry(
                number: number, previous: previous, boot: boot, time: time, user: user,
                access: Access(way: way, slot: slot.isEmpty ? nil : try? Label(slot, as: "slot")), command: command,
                activity: activity, followsGap: followsGap)
        }
    }
}
