// libcurl's constants, where its headers are installed. It is never linked, so nothing here names its functions.

#if __has_include(<curl/curl.h>)
#include <curl/curl.h>
#define SHIM_CONSTANT(name) static const int shim_##name = name;
static inline _Bool shim_has_curl(void) { return 1; }
#else
#define SHIM_CONSTANT(name) static const int shim_##name = 0;
static inline _Bool shim_has_curl(void) { return 0; }
#endif

SHIM_CONSTANT(CURL_GLOBAL_DEFAULT)
SHIM_CONSTANT(CURL_SSLVERSION_TLSv1_2)
SHIM_CONSTANT(CURLE_COULDNT_RESOLVE_PROXY)
SHIM_CONSTANT(CURLE_OPERATION_TIMEDOUT)
SHIM_CONSTANT(CURLE_PEER_FAILED_VERIFICATION)
SHIM_CONSTANT(CURLE_SSL_CACERT_BADFILE)
SHIM_CONSTANT(CURLE_SSL_CONNECT_ERROR)
SHIM_CONSTANT(CURLE_SSL_PINNEDPUBKEYNOTMATCH)
SHIM_CONSTANT(CURLINFO_APPCONNECT_TIME_T)
SHIM_CONSTANT(CURLINFO_REQUEST_SIZE)
SHIM_CONSTANT(CURLINFO_RESPONSE_CODE)
SHIM_CONSTANT(CURLOPT_CAINFO)
SHIM_CONSTANT(CURLOPT_CAPATH)
SHIM_CONSTANT(CURLOPT_CONNECTTIMEOUT)
SHIM_CONSTANT(CURLOPT_COPYPOSTFIELDS)
SHIM_CONSTANT(CURLOPT_FOLLOWLOCATION)
SHIM_CONSTANT(CURLOPT_HEADERDATA)
SHIM_CONSTANT(CURLOPT_HEADERFUNCTION)
SHIM_CONSTANT(CURLOPT_HTTPHEADER)
SHIM_CONSTANT(CURLOPT_NOPROGRESS)
SHIM_CONSTANT(CURLOPT_NOSIGNAL)
SHIM_CONSTANT(CURLOPT_PINNEDPUBLICKEY)
SHIM_CONSTANT(CURLOPT_POSTFIELDSIZE)
SHIM_CONSTANT(CURLOPT_SSL_VERIFYHOST)
SHIM_CONSTANT(CURLOPT_SSL_VERIFYPEER)
SHIM_CONSTANT(CURLOPT_SSLVERSION)
SHIM_CONSTANT(CURLOPT_SUPPRESS_CONNECT_HEADERS)
SHIM_CONSTANT(CURLOPT_TIMEOUT)
SHIM_CONSTANT(CURLOPT_URL)
SHIM_CONSTANT(CURLOPT_WRITEDATA)
SHIM_CONSTANT(CURLOPT_WRITEFUNCTION)
SHIM_CONSTANT(CURLOPT_XFERINFOFUNCTION)

// Headers before 7.87 lack the name, and such a library refuses the number.
static const int shim_CURLOPT_QUICK_EXIT = 322;

// Swift cannot call a variadic function. These take the address of curl_easy_setopt or curl_easy_getinfo.

static inline int shim_call_with_long(void *function, void *handle, int name, long value) {
    return ((int (*)(void *, int, ...))function)(handle, name, value);
}

static inline int shim_call_with_pointer(void *function, void *handle, int name, const void *value) {
    return ((int (*)(void *, int, ...))function)(handle, name, value);
}
