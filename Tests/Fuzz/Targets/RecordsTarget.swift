import VaultBasics
import VaultCrypto
import VaultInbox

@testable import VaultAgent
@testable import VaultItems
@testable import VaultKeystore
@testable import VaultLog
@testable import VaultModel

/// The small structures around a vault: an entry of the log, an entry of the inbox, and the agent's messages.
struct RecordsTarget: FuzzTarget {
    private enum Input: UInt8, Mode { case log, inbox, request, reply }

    func seeds() throws -> [Bytes] {
        let entries = try withSampleVault { vault, _ in try vault.account().log.entries().entries }
        let entry = try InboxEntry(
            name: ItemName("a/b"), created: Timestamp(seconds: 1), expires: nil, user: 0, removedFields: ["url"],
            inheritsFields: true, size: 1, isLarge: false, sealedBody: [1], wrappedKey: [2], deviceWrappedKey: [3])
        let keys = try MasterKeys().all
        let requests: [AgentRequest] = [
            .unlock(ID(), keys, slot: .passcodeSlot, idle: Period("15m"), timeout: nil),
            .offer(replacing: ID(), ID(), keys), .key(ID(), .complete), .lock(everything: false),
        ]
        let packet = { (message: AgentMessage) in try message.packet().withUnsafeBytes { Bytes($0) } }
        return try entries.map { Input.log.seed($0.encoded) } + [Input.inbox.seed(entry.encoded)]
            + requests.map { Input.request.seed(try packet($0.message)) }
            + [Input.reply.seed(packet(AgentReply(status: AgentStatus(), keys: keys).message))]
    }

    func run(_ input: Bytes) throws {
        let (mode, bytes) = Input.split(input)
        switch mode {
        case .log:
            let entry = try LogEntry(decoding: bytes)
            require(
                must("an entry can be sealed anew") { try LogEntry(decoding: entry.encoded) } == entry,
                "it stays the same")
        case .inbox:
            let entry = try InboxEntry(decoding: bytes)
            require((try? ItemName(entry.name.description)) == entry.name, "only a legal name is filed")
        case .request:
            var agent = AgentKeys()
            let reply = agent.answer(try AgentRequest(AgentMessage(packet: Secret(copying: bytes))), at: .seconds(1))
            require(reply.keys.isEmpty, "an agent that was locked gives no key")
            require(
                must("a reply can be read") { try AgentReply(reply.message) }.status == reply.status,
                "it stays the same")
        case .reply:
            _ = try AgentReply(AgentMessage(packet: Secret(copying: bytes)))
        }
    }
}
