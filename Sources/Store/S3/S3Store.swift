import HTTP
import VaultBasics
import VaultCrypto
import VaultSystem
import XMLTree

/// Keeps objects in any store that speaks the S3 protocol.
package final class S3Store: ObjectStore {
    /// A larger object goes up in parts of this size, each of which is retried alone.
    package static let partSize = 8 << 20
    /// S3 takes 10,000 parts.
    private static let fileLimit = 10_000 * partSize
    private static let pageSize = 1000
    /// How many pages with none of our names a listing may have before it is taken to be endless.
    private static let emptyPageLimit = 100

    private let bucket: S3Bucket
    private let credentials: S3Credentials
    private let client: RetryingClient
    /// Nil until the first request. Not every store takes a bucket in the host name, so the path is tried first.
    private var addressing: S3Bucket.Addressing?
    /// Not every store takes a checksum header, so uploads have one only after the store has demanded it.
    private var sendsChecksums = false

    /// Thrown to start a request or an upload again, once the store has said how it wants it.
    private enum Demand: Error { case checksum, virtualHost }

    package init(_ bucket: S3Bucket, credentials: S3Credentials, trust: Trust) throws {
        try XML.loadParser(toRead: "an S3 store's replies")
        (self.bucket, self.credentials, client) = (bucket, credentials, try RetryingClient(trust: trust))
    }

    package func put(_ name: String, _ content: ObjectContent) throws {
        try put(content.body(), at: key(name))
    }

    /// Puts a whole file of up to `fileLimit` bytes. Its name need not be an object's.
    package func putFile(_ name: String, from file: any File) throws {
        let size = try file.size()
        guard size <= Self.fileLimit else {
            throw VaultError(
                .usage, "a file in a bucket can have up to \(Self.fileLimit.asSize)", remedy: "use a directory")
        }
        try put(Body(size: size, read: ObjectContent(0..<size, of: file).read), at: bucket.prefix + name)
    }

    /// The names of up to `limit` files that start with `stem`.
    package func files(startingWith stem: String, limit: Int) throws -> [String] {
        try list(bucket.prefix + stem, after: "", limit: limit) { _ in true }.map { stem + $0 }
    }

    package func deleteFile(_ name: String) throws {
        try send("DELETE", bucket.prefix + name, ifAbsent: ()) { _ in () }
    }

    private func put(_ body: Body, at key: String) throws {
        do { try upload(key, body) } catch Demand.checksum {
            sendsChecksums = true
            try upload(key, body)
        }
    }

    package func get(_ name: String, limit: Int, receive: (ArraySlice<UInt8>, Int) throws -> Void) throws -> Int? {
        try lending(receive) { receive in
            let download = Download(name, limit: limit) { try receive(($0, $1)) }
            return try send("GET", key(name), into: download, ifAbsent: .some(nil)) {
                $0.status == 200 ? .some(download.size) : nil
            }
        }
    }

    package func list(_ folder: String, after start: String, limit: Int) throws -> [String] {
        try ObjectName.checkStart(start)
        return try list(key(folder) + "/", after: start, limit: limit, keeping: ObjectName.isPart)
    }

    private func list(_ prefix: String, after start: String, limit: Int, keeping isName: (ArraySlice<UInt8>) -> Bool)
        throws -> [String]
    {
        var (names, emptyPages) = ([String](), 0)
        var position: Form.Fields = start.isEmpty ? [] : [("start-after", prefix + start)]
        while names.count < limit {
            let wanted = emptyPages > 0 ? Self.pageSize : min(limit - names.count, Self.pageSize)
            let query = [("list-type", "2"), ("prefix", prefix), ("delimiter", "/"), ("max-keys", "\(wanted)")]
            let page = try send("GET", nil, query + position) { S3Page($0.body, below: prefix, keeping: isName) }
            guard zip([names.last ?? start] + page.names, page.names).allSatisfy({ $0 < $1 }) else {
                throw VaultError.badStore("\(bucket.description.quoted) lists its objects out of order")
            }
            names += page.names
            guard let token = page.continuation else { break }
            position = [("continuation-token", token)]
            if page.names.isEmpty { emptyPages += 1 }
            guard emptyPages <= Self.emptyPageLimit else {
                throw VaultError.badStore("the listing of \(prefix.quoted) in the store does not end")
            }
        }
        return Array(names.prefix(max(0, limit)))
    }

    package func delete(_ name: String) throws { try send("DELETE", key(name), ifAbsent: ()) { _ in () } }

    private func upload(_ key: String, _ body: Body) throws {
        guard body.size > Self.partSize else {
            _ = try send("PUT", key, body: body, headers: checksumHeaders(of: body)) { $0.header("etag") }
            return
        }
        // If the reply to a completion is lost, its retry finds no such upload. So that error gets one fresh start.
        do { try putInParts(key, body) } catch let error as VaultError where error == bucket.lostUpload {
            try putInParts(key, body)
        }
    }

    private func putInParts(_ key: String, _ body: Body) throws {
        abortUploads(of: key)
        let algorithm = sendsChecksums ? [("x-amz-checksum-algorithm", "SHA256")] : []
        let upload = try send("POST", key, [("uploads", "")], body: Body([]), headers: algorithm) {
            XML(parsing: $0.body)?["UploadId"]
        }
        do {
            var parts = ""
            for (number, start) in zip(1..., stride(from: 0, to: body.size, by: Self.partSize)) {
                let part = body[start..<min(start + Self.partSize, body.size)]
                let (query, headers) = (
                    [("partNumber", "\(number)"), ("uploadId", upload)], try checksumHeaders(of: part)
                )
                let tag = try send("PUT", key, query, body: part, headers: headers) { $0.header("etag") }
                let checksum = headers.first.map { "<ChecksumSHA256>\($0.1)</ChecksumSHA256>" } ?? ""
                parts += "<Part><PartNumber>\(number)</PartNumber><ETag>\(XML.escape(tag))</ETag>\(checksum)</Part>"
            }
            let list = Body("<CompleteMultipartUpload>\(parts)</CompleteMultipartUpload>".bytes)
            // The status is sent before the work is done, so a failure can come with 200.
            try send("POST", key, [("uploadId", upload)], body: list) { response in
                guard XML(parsing: response.body)?.name == "CompleteMultipartUploadResult" else {
                    throw S3Error(response, signedWith: credentials).retryableError(for: bucket)
                }
                return ()
            }
        } catch {
            Interruption.postponed { abort(upload, of: key) }
            throw error
        }
    }

    private func checksumHeaders(of body: Body) throws -> [(String, String)] {
        guard sendsChecksums else { return [] }
        let hash = SHA256()
        try body.copy(to: hash)
        return [
            ("x-amz-checksum-sha256", String(decoding: Base64.encode(hash.finish()[...], padded: true), as: UTF8.self))
        ]
    }

    /// Drops the parts that an interrupted put left, since S3 charges for them. The credentials may not allow this.
    private func abortUploads(of key: String) {
        let reply = try? send("GET", nil, [("uploads", ""), ("prefix", key), ("max-uploads", "16")], attempts: 2) {
            XML(parsing: $0.body)
        }
        for upload in reply?.all("Upload").prefix(16) ?? [] where upload["Key"] == key {
            if let id = upload["UploadId"] { abort(id, of: key) }
        }
    }

    private func abort(_ upload: String, of key: String) {
        try? send("DELETE", key, [("uploadId", upload)], attempts: 1) { _ in () }
    }

    private func key(_ name: String) throws -> String {
        try ObjectName.parts(name)
        return bucket.prefix + name
    }

    /// Finds out whether an endpoint that looks like the bucket's own host is one, by listing the bucket there.
    private func findAddressing() throws -> S3Bucket.Addressing {
        guard bucket.mayBeOwnHost else { return .path }
        let query = [("list-type", "2"), ("prefix", bucket.prefix), ("delimiter", "/"), ("max-keys", "1")]
        let url = try bucket.url(key: nil, query: query, addressing: .ownHost)
        return try client.send { time in
            let headers = try credentials.headers(
                "GET", url, bodyHash: Body([]).sha256(), region: bucket.region, at: time)
            return Request("GET", url, headers: headers)
        } interpret: { response in
            if response.isOverloaded { throw S3Error(response, signedWith: credentials).retryableError(for: bucket) }
            let listing = XML(parsing: response.body)
            return listing?.name == "ListBucketResult" && listing?["Name"] == bucket.name ? .ownHost : .path
        }
    }

    /// - Parameters:
    ///   - ifAbsent: The result where S3 says that there is no such key, if that is no error.
    ///   - read: Takes the result from a successful reply, or returns nil if it is not what S3 would send.
    private func send<Value>(
        _ method: String, _ key: String?, _ query: Form.Fields = [], body: Body? = nil,
        headers: [(String, String)] = [],
        attempts: Int? = nil, into download: Download? = nil, ifAbsent: Value? = nil, read: (Response) throws -> Value?
    ) throws -> Value {
        let addressing = try self.addressing ?? findAddressing()
        self.addressing = addressing
        guard let url = try? bucket.url(key: key, query: query, addressing: addressing) else {
            throw VaultError.badStore("a request to \(bucket.description.quoted) would be too long")
        }
        let hash = try (body ?? Body([])).sha256()
        do {
            return try client.send(attempts: attempts, into: download) { time in
                let signed = try credentials.headers(
                    method, url, bodyHash: hash, extra: headers, region: bucket.region, at: time)
                return Request(method, url, headers: signed, body: body)
            } interpret: { response in
                if (200..<300).contains(response.status), let value = try read(response) { return value }
                let failure = S3Error(response, signedWith: credentials)
                if let ifAbsent, failure.status == 404, failure.code == "NoSuchKey" { return ifAbsent }
                if failure.demandsChecksum, body != nil, !sendsChecksums { throw Demand.checksum }
                if failure.demandsVirtualHost, addressing == .path, bucket.canBeSubdomain { throw Demand.virtualHost }
                throw failure.error(for: bucket)
            }
        } catch Demand.virtualHost {
            self.addressing = .subdomain
            return try send(
                method, key, query, body: body, headers: headers, attempts: attempts, into: download,
                ifAbsent: ifAbsent,
                read: read)
        }
    }
}
