package identity

import (
	"reflect"
	"strings"
	"testing"
)

func TestFromEnvoyPicksOnePayload(t *testing.T) {
	config := Config{Issuer: issuer, Audiences: []string{"shop"}}
	payload := func(sub, iss string, aud any) object { return object{"sub": sub, "iss": iss, "aud": aud} }
	ann := payload("ann", issuer, "shop")
	for name, c := range map[string]struct {
		payloads object
		want     string
	}{
		"one":                 {object{"a": ann}, "ann"},
		"a list of audiences": {object{"a": payload("ann", issuer, []any{1.0, "shop"})}, "ann"},
		"among others":        {object{"a": ann, "b": payload("bob", "other", "shop"), "header": object{"alg": "ES256"}, "c": "x"}, "ann"},
		"the same twice":      {object{"a": ann, "b": payload("ann", issuer, "shop")}, "ann"},
		"two that differ":     {object{"a": ann, "b": payload("bob", issuer, "shop")}, ""},
		"another audience":    {object{"a": payload("ann", issuer, "admin")}, ""},
		"no audience":         {object{"a": payload("ann", issuer, nil)}, ""},
		"none":                {nil, ""},
	} {
		claims := FromEnvoy(config, c.payloads)
		if got := strings.Join(claims.Values("sub"), ","); got != c.want || (claims == nil) != (c.want == "") {
			t.Errorf("%s: sub = %q, want %q", name, got, c.want)
		}
	}
}

func TestFromEnvoyCopiesAndReadsWholeNumbers(t *testing.T) {
	org := object{"id": 1.7e9, "share": 0.5}
	claims := FromEnvoy(Config{Issuer: issuer}, object{"a": object{"iss": issuer, "org": org}})
	clear(org)
	want := object{"iss": issuer, "org": object{"id": int64(1700000000), "share": 0.5}}
	if id := strings.Join(claims.Values("org.id"), ","); id != "1700000000" || !reflect.DeepEqual(claims.Map(), want) {
		t.Errorf("got %q and %#v, want %#v", id, claims.Map(), want)
	}
}
