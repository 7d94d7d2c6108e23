package admin

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// refuseBrowsers guards a port that has no password. Whoever can reach loopback is
// trusted, but a web page in that person's browser can reach it too.
func refuseBrowsers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !isBeyondDNS(r.Host):
			respond(w, http.StatusForbidden, reply[any]{Error: "the Host header must be localhost or an IP address"})
		case isFromBrowser(r):
			respond(w, http.StatusForbidden, reply[any]{Error: "the admin port does not answer browsers; use headgate, curl or go tool pprof"})
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isBeyondDNS is false for any name that a page's owner could point at loopback.
func isBeyondDNS(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	_, err := netip.ParseAddr(name)
	return err == nil || strings.EqualFold(name, "localhost")
}

// isFromBrowser needs the User-Agent for an image or a link to an address such as 0.0.0.0, which
// may carry none of the other headers. [http.CrossOriginProtection] would let every GET start a profile.
func isFromBrowser(r *http.Request) bool {
	sent := func(name string) bool { return len(r.Header.Values(name)) > 0 }
	return slices.ContainsFunc([]string{"Origin", "Referer", "Sec-Fetch-Site"}, sent) || strings.HasPrefix(r.UserAgent(), "Mozilla/")
}
