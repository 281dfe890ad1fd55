import HTTP
import VaultBasics
import XMLTree

/// A reply from S3 that is no success.
package struct S3Error {
    let status: Int
    let code: String
    /// The status, the code and the server's message, safe to show.
    let summary: String
    private let message: String
    private let region: String?
    private let endpoint: String?
    private let isOverloaded: Bool
    private let credentials: S3Credentials

    /// - Parameter credentials: What signed the request. The message is shown without them.
    package init(_ response: Response, signedWith credentials: S3Credentials) {
        let document = XML(parsing: response.body)
        (status, isOverloaded, self.credentials) = (response.status, response.isOverloaded, credentials)
        code = credentials.hidden(in: document?["Code"] ?? "")
        message = credentials.hidden(in: document?["Message"] ?? "")
        region = document?["Region"] ?? response.header("x-amz-bucket-region")
        endpoint = document?["Endpoint"].map(credentials.hidden)
        let words = [code, message].filter { !$0.isEmpty }.joined(separator: ": ")
        summary = "status \(status)" + (words.isEmpty ? "" : ", \(words.quoted)")
    }

    /// Whether the store asks for fewer requests.
    var isThrottling: Bool { status == 429 || status == 503 || code.hasPrefix("SlowDown") }

    /// Whether an upload was refused for lack of a checksum, as in a bucket with Object Lock.
    var demandsChecksum: Bool { status == 400 && mentions("contentmd5", "checksum") }

    /// Whether the store wants the bucket in the host name. The codes are Alibaba's, Tencent's and Volcano's.
    var demandsVirtualHost: Bool {
        mentions("secondleveldomainforbidden", "pathstyle", "invalidpathaccess", "virtualhost")
    }

    /// The `VaultError` for a request to `bucket`, or a `RetryableError` if the request should be repeated.
    package func error(for bucket: S3Bucket) -> any Error {
        let subject = bucket.description.quoted
        if isOverloaded || isThrottling || ["RequestTimeout", "OperationAborted", "IncompleteBody"].contains(code) {
            return retryableError(for: bucket)
        }
        if let region, S3Bucket.isRegion(region), region != bucket.region, status != 403, status != 404 {
            return VaultError(
                .usage, "\(subject) is in the region \(region), and not \(bucket.region)",
                remedy: "use --region \(region)")
        }
        let destination = endpoint.map { " to \($0.quoted)" } ?? ""
        switch code {
        case "NoSuchUpload":
            return bucket.lostUpload
        case "NoSuchBucket":
            let server = (bucket.endpoint?.authority ?? "Amazon S3").quoted
            return VaultError(
                .usage, "there is no bucket \(bucket.name.quoted) at \(server): \(summary)",
                remedy: "check its name and --endpoint, or create it; vaultctl makes no buckets")
        case "TemporaryRedirect", "Redirect":
            return VaultError(
                .busy, "\(subject) redirects\(destination), and no redirect is followed: \(summary)",
                remedy: "a new bucket does so until its name has spread: name its own --region, or try again later")
        case "PermanentRedirect":
            return VaultError(
                .usage, "\(subject) redirects\(destination), and no redirect is followed: \(summary)",
                remedy: "name the bucket's own --region, or its --endpoint")
        case "AuthorizationHeaderMalformed", "InvalidRegion", "IllegalLocationConstraintException":
            return VaultError(
                .usage, "\(subject) is not in the region \(bucket.region): \(summary)",
                remedy: "name its own with --region")
        case "ExpiredToken", "TokenRefreshRequired", "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken",
            "InvalidTokenId":
            return VaultError(
                .denied, "\(subject) refused the credentials: \(summary)", remedy: credentials.howToReplace)
        case _ where demandsVirtualHost:
            return VaultError(
                .usage, "\(subject) must be reached by a host name of its own: \(summary)",
                remedy: "give that name, as in --endpoint https://\(bucket.name).HOST")
        case _ where status == 401 || status == 403:
            let remedy = "allow the key s3:ListBucket, s3:GetObject, s3:PutObject and s3:DeleteObject there"
            return VaultError(
                .denied, "\(subject) denied access: \(summary)",
                remedy: credentials.mayBeStale ? "\(remedy); or \(credentials.howToReplace)" : remedy)
        case "":
            return VaultError(
                .failed, "\(subject) did not answer as S3 does: \(summary)", remedy: "check --endpoint and any proxy")
        default:
            return VaultError(
                .failed, "\(subject) refused a request: \(summary)", remedy: "look that code up in the store's manual")
        }
    }

    func retryableError(for bucket: S3Bucket) -> RetryingClient.RetryableError {
        let problem = "\(bucket.description.quoted) cannot serve requests now: \(summary)"
        return RetryingClient.RetryableError(
            error: VaultError(.busy, problem, remedy: "try again later"), isThrottling: isThrottling)
    }

    /// Whether the code or message holds one of `phrases`, whatever its case, spaces and hyphens.
    private func mentions(_ phrases: String...) -> Bool {
        let text = (code + message).lowercased().bytes.filter { !" -".utf8.contains($0) }
        return phrases.contains { phrase in text.indices.contains { text[$0...].starts(with: phrase.utf8) } }
    }
}
