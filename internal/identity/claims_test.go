package identity

import (
	"reflect"
	"slices"
	"testing"
)

func TestValues(t *testing.T) {
	claims, _ := parseClaims([]byte(`{
		"sub": "ann", "empty": "", "admin": true, "null": null,
		"mixed": ["a", 1, false, null, ["b"], {"c": "d"}],
		"realm_access": {"roles": ["staff", "ops"]},
		"https://example.com/plan": "gold",
		"https://example.com/app": {"org.id": {"tier": 2}},
		"a.b": "literal", "a": {"b": "nested", "c": "nested"}}`))
	for name, want := range map[string][]string{
		"sub": {"ann"}, "empty": {""}, "admin": {"true"}, "mixed": {"a", "1", "false"},
		"realm_access.roles":                  {"staff", "ops"},
		"https://example.com/plan":            {"gold"},
		"https://example.com/app.org.id.tier": {"2"},
		"a.b":                                 {"literal"},
		"a.c":                                 {"nested"},

		"null": nil, "realm_access": nil, "Sub": nil, "sub.x": nil, "mixed.c": nil, "": nil, ".": nil,
	} {
		if got := claims.Values(name); !slices.Equal(got, want) {
			t.Errorf("Values(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestNumbers(t *testing.T) {
	for _, c := range []struct {
		literal, text string
		value         any
	}{
		{"42", "42", int64(42)},
		{"-42.00", "-42", int64(-42)},
		{"4.2e1", "42", int64(42)},
		{"-0", "0", int64(0)},
		{"0.25", "0.25", 0.25},
		{"9007199254740993", "9007199254740993", int64(9007199254740993)},
		{"9007199254740993.0", "9007199254740993", int64(9007199254740993)},
		{"18446744073709551615", "18446744073709551615", uint64(18446744073709551615)},
		{"100000000000000000001", "100000000000000000001", 1e20},
		{"1e21", "1000000000000000000000", 1e21},
	} {
		claims, _ := parseClaims([]byte(`{"n": ` + c.literal + `, "deep": {"list": [` + c.literal + `]}}`))
		want := object{"n": c.value, "deep": object{"list": []any{c.value}}}
		if got := claims.Values("n"); !slices.Equal(got, []string{c.text}) || !reflect.DeepEqual(claims.Map(), want) {
			t.Errorf("%s: got %q and %#v, want %q and %#v", c.literal, got, claims.Map(), c.text, want)
		}
	}
}

func TestNilClaimsAreEmpty(t *testing.T) {
	var claims *Claims
	if len(claims.Values("sub")) != 0 || len(claims.Map()) != 0 {
		t.Error("nil claims are not empty")
	}
}
