import HTTP
import VaultBasics
import XMLTree

/// One page of a listing.
package struct S3Page {
    /// The last parts of those keys that are names of objects.
    package let names: [String]
    /// The token that asks for the next page, if there is one.
    package let continuation: String?

    /// Returns nil unless the reply is a listing that states whether it is complete.
    package init?(_ reply: Bytes, below prefix: String, keeping isName: (ArraySlice<UInt8>) -> Bool = ObjectName.isPart)
    {
        guard let page = XML(parsing: reply), page.name == "ListBucketResult" else { return nil }
        switch (page["IsTruncated"], page["NextContinuationToken"] ?? "") {
        case ("false", _): continuation = nil
        case ("true", let token) where !token.isEmpty: continuation = token
        default: return nil
        }
        let keys = page.all("Contents").map { ($0["Key"] ?? "").bytes }
        let start = prefix.bytes
        guard keys.allSatisfy({ $0.starts(with: start) }) else { return nil }
        names = keys.map { $0[start.count...] }.filter(isName).map { String(decoding: $0, as: UTF8.self) }
    }
}
