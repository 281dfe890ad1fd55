import Basics
import CCurl
import System

/// A request that got no whole reply.
package struct Unanswered: Error {
    package let error: VaultError
    /// False only where the server is known to have received nothing.
    package let mayHaveArrived: Bool

    package init(_ error: VaultError, mayHaveArrived: Bool = true) {
        self.error = error
        self.mayHaveArrived = mayHaveArrived
    }
}

/// Makes HTTPS requests. It follows no redirect, and takes its proxy from `https_proxy`, `all_proxy` and `no_proxy`.
package struct Client {
    /// Seconds to find the server and finish the TLS handshake.
    package static let connectLimit = 10
    /// Seconds for a whole request.
    package static let timeLimit = 30
    /// Bytes of a reply, with its headers.
    package static let sizeLimit = 1 << 20

    private let curl: Curl
    private let trust: Trust

    /// Loads libcurl, or says which package is missing.
    package init(trust: Trust) throws {
        curl = try Curl.shared.get()
        self.trust = trust
    }

    /// Sends a GET, or a POST if there is a `body`. Any status is a reply; anything less throws `Unanswered`.
    package func send(to url: URL, headers: [String] = [], body: Bytes? = nil) throws -> Response {
        try Interruption.check()
        let handle = try CurlHandle(curl)
        try secure(handle)
        try handle.set(shim_CURLOPT_URL, url.description)
        try handle.setHeaders(headers + ["User-Agent: vaultctl", "Expect:"])
        if let body {
            try handle.set(shim_CURLOPT_POSTFIELDSIZE, body.count)
            try handle.set(shim_CURLOPT_COPYPOSTFIELDS, pointer: body + [0])
        }
        try limitTime(of: handle)
        let receiver = Receiver()
        try receiver.attach(to: handle)

        let code = withExtendedLifetime(receiver) { handle.perform() }
        // A whole reply is returned even after a signal, since it may hold what can never be asked for again.
        guard code == 0 else {
            try Interruption.check()
            // The size counts a request to a proxy too, so the handshake must also have ended.
            let wasSent = [shim_CURLINFO_APPCONNECT_TIME_T, shim_CURLINFO_REQUEST_SIZE].allSatisfy {
                handle.number($0) > 0
            }
            throw Unanswered(
                explain(code, url: url, isTooLong: receiver.room < 0),
                mayHaveArrived: wasSent)
        }
        return Response(
            status: handle.number(shim_CURLINFO_RESPONSE_CODE), headers: receiver.headers, body: receiver.body)
    }

    private func secure(_ handle: CurlHandle) throws {
        try handle.set(shim_CURLOPT_SSLVERSION, Int(shim_CURL_SSLVERSION_TLSv1_2))
        try handle.set(shim_CURLOPT_SSL_VERIFYPEER, 1)
        try handle.set(shim_CURLOPT_SSL_VERIFYHOST, 2)
        try handle.set(shim_CURLOPT_FOLLOWLOCATION, 0)
        if let path = trust.authorityFile {
            try handle.set(shim_CURLOPT_CAINFO, path)
            // Otherwise the system's directory is trusted too. A TLS library with no such directory refuses this.
            try? handle.set(shim_CURLOPT_CAPATH, pointer: nil)
        }
        if !trust.pins.isEmpty {
            try handle.set(shim_CURLOPT_PINNEDPUBLICKEY, trust.pins.map(\.description).joined(separator: ";"))
        }
    }

    private func limitTime(of handle: CurlHandle) throws {
        try handle.set(shim_CURLOPT_CONNECTTIMEOUT, Self.connectLimit)
        try handle.set(shim_CURLOPT_TIMEOUT, Self.timeLimit)
        try handle.set(shim_CURLOPT_NOSIGNAL, 1)
        // Without this, giving up still waits for a name lookup that hangs.
        try? handle.set(shim_CURLOPT_QUICK_EXIT, 1)
        // libcurl calls this at least once a second, and stops if it returns anything but 0.
        let shouldStop: @convention(c) (Curl.Pointer?, Int64, Int64, Int64, Int64) -> Int32 = { _, _, _, _, _ in
            (try? Interruption.check()) == nil ? 1 : 0
        }
        try handle.set(shim_CURLOPT_XFERINFOFUNCTION, pointer: unsafeBitCast(shouldStop, to: UnsafeRawPointer.self))
        try handle.set(shim_CURLOPT_NOPROGRESS, 0)
    }

    /// A captive portal fails the same checks as an impostor, so nearly all of these are worth trying again.
    private func explain(_ code: Int32, url: URL, isTooLong: Bool) -> VaultError {
        let host = url.authority.quoted
        let later = "check the network and any proxy, then try again"
        switch code {
        case _ where isTooLong:
            return VaultError(.busy, "the reply of \(host) is over \(Self.sizeLimit.asSize)", remedy: later)
        case shim_CURLE_SSL_PINNEDPUBKEYNOTMATCH:
            return VaultError(
                .busy, "the key of \(host) matches no pin, so nothing was sent",
                remedy: "try another network; if the server's owner has changed its key, replace the pins")
        case shim_CURLE_PEER_FAILED_VERIFICATION:
            return VaultError(
                .busy, "the certificate of \(host) is untrusted, out of date or for another name, so nothing was sent",
                remedy: "check this machine's clock and the network; a private authority needs --ca-file")
        case shim_CURLE_SSL_CONNECT_ERROR:
            return VaultError(
                .busy, "\(host) did not agree on TLS 1.2 or later, so nothing was sent",
                remedy: "check the address, and that the server offers TLS 1.2 or 1.3")
        case shim_CURLE_SSL_CACERT_BADFILE:
            return VaultError(
                .failed, "could not read certificates from \(trust.authorityFile?.quoted ?? "the system's store")",
                remedy: "name a PEM file with --ca-file, or install the package ca-certificates")
        case shim_CURLE_COULDNT_RESOLVE_PROXY:
            return VaultError(.busy, "could not find the proxy for \(host)", remedy: "check https_proxy and all_proxy")
        case shim_CURLE_OPERATION_TIMEDOUT:
            return VaultError(.busy, "\(host) did not answer in time", remedy: later)
        default:
            let reason = String(cString: curl.describe(code))
            return VaultError(
                .busy, "no answer from \(host): \(reason.prefix(1).lowercased())\(reason.dropFirst())", remedy: later)
        }
    }
}

/// Gathers a reply, and stops the transfer once it is too long.
private final class Receiver {
    private typealias Callback = @convention(c) (UnsafeRawPointer?, Int, Int, UnsafeRawPointer) -> Int

    private(set) var headers = Bytes()
    private(set) var body = Bytes()
    private(set) var room = Client.sizeLimit

    func attach(to handle: CurlHandle) throws {
        let onHeader: Callback = { Unmanaged<Receiver>.fromOpaque($3).takeUnretainedValue().take($0, $2, \.headers) }
        let onBody: Callback = { Unmanaged<Receiver>.fromOpaque($3).takeUnretainedValue().take($0, $2, \.body) }
        try handle.set(shim_CURLOPT_SUPPRESS_CONNECT_HEADERS, 1)
        try handle.set(shim_CURLOPT_HEADERFUNCTION, pointer: unsafeBitCast(onHeader, to: UnsafeRawPointer.self))
        try handle.set(shim_CURLOPT_WRITEFUNCTION, pointer: unsafeBitCast(onBody, to: UnsafeRawPointer.self))
        for option in [shim_CURLOPT_HEADERDATA, shim_CURLOPT_WRITEDATA] {
            try handle.set(option, pointer: Unmanaged.passUnretained(self).toOpaque())
        }
    }

    private func take(_ start: UnsafeRawPointer?, _ count: Int, _ part: ReferenceWritableKeyPath<Receiver, Bytes>)
        -> Int
    {
        room -= count
        guard room >= 0 else { return 0 }
        self[keyPath: part] += UnsafeRawBufferPointer(start: start, count: count)
        return count
    }
}
