package valkey

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	valkeygo "github.com/valkey-io/valkey-go"
)

// A URL may hold a password where it was not meant to be, so no error repeats any part of it.
var errBadURL = errors.New("the store's URL must be valkey://[USER[:PASSWORD]@]HOST[:PORT][/DB], or valkeys://, redis:// or rediss://, " +
	"with no parameters but addr=HOST:PORT, master_set=NAME and, beside that, sentinel_user=NAME; percent-encode any of / ? # @ % in a password")

func parseURL(text string) (valkeygo.ClientOption, error) {
	text = strings.TrimSpace(text)
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme == "unix" || u.Fragment != "" || !validQuery(u.RawQuery) {
		return valkeygo.ClientOption{}, errBadURL
	}
	option, err := valkeygo.ParseURL(text)
	if err != nil || option.SelectDB < 0 || slices.ContainsFunc(option.InitAddress, badAddress) {
		return valkeygo.ClientOption{}, errBadURL
	}
	option.Sentinel.Username = u.Query().Get("sentinel_user")
	return option, nil
}

func validQuery(raw string) bool {
	query, err := url.ParseQuery(raw)
	for name, values := range query {
		known := name == "addr" || name == "master_set" || name == "sentinel_user" && query.Has("master_set")
		if !known || slices.Contains(values, "") {
			return false
		}
	}
	return err == nil
}

// badAddress reports whether addr is anything but a host and a port. A failure to dial it would put it in the log.
func badAddress(addr string) bool {
	_, err := strconv.ParseUint(addr[strings.LastIndex(addr, ":")+1:], 10, 16)
	return err != nil || strings.ContainsAny(addr, "@/, ")
}
