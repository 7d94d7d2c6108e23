package identity

import (
	"fmt"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"headgate.dev/headgate/internal/identity/identitytest"
)

func addressOf(i int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)})
}

func TestWhoPaysForAFlood(t *testing.T) {
	const floodSize = 1500
	for name, c := range map[string]struct {
		from                  func(i int) netip.Addr
		spares, sparesSuspect bool // a stranger, and one who sent a bad signature before
	}{
		"one address": {func(int) netip.Addr { return addressOf(0) }, true, true},
		"one IPv6 site": {func(i int) netip.Addr {
			return netip.MustParseAddr(fmt.Sprintf("2001:db8:1:%x::1", i))
		}, true, true},
		"a hundred addresses":     {func(i int) netip.Addr { return addressOf(i % 100) }, true, false},
		"a new address each time": {addressOf, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				key := identitytest.NewKey(t, "k")
				r, v := inlineVerifier(t, key)
				cached, forged := key.Token(t, issuer, nil), identitytest.NewKey(t, "k").Token(t, issuer, nil)
				stranger, suspect := netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("192.0.2.3")
				v.Verify(cached, caller)
				v.Verify(forged, suspect)
				for i := range floodSize {
					v.Verify(forged, c.from(i))
				}
				if got := r.Counts(); got.Shed < floodSize/2 || got.Shed+got.Failed != floodSize+1 {
					t.Errorf("counts = %+v, want most of the flood shed", got)
				}
				want := func(who, token string, from netip.Addr, want bool) {
					if got := v.Verify(token, from) != nil; got != want {
						t.Errorf("%s: accepted = %v, want %v", who, got, want)
					}
				}
				want("a cached token from the flood's address", cached, c.from(0), true)
				want("a proven caller", key.Token(t, issuer, nil), caller, true)
				want("a stranger", key.Token(t, issuer, nil), stranger, c.spares)
				want("a suspect", key.Token(t, issuer, nil), suspect, c.sparesSuspect)
				pass(time.Second)
				want("the flood's address, a second later", key.Token(t, issuer, nil), c.from(0), true)
			})
		})
	}
}

func TestFailuresTakeATenthOfACore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const cost, seconds = time.Millisecond, 20
		b, spent := newFailureBudget(), time.Duration(0)
		for i := range seconds * 1000 {
			proven, stranger := networkOf(addressOf(2*i)), networkOf(addressOf(2*i+1))
			b.noteSuccess(proven)
			for _, from := range []netip.Prefix{proven, stranger, networkOf(addressOf(i % 50))} {
				if b.allows(from) {
					b.noteFailure(from, cost)
					spent += cost
				}
			}
			time.Sleep(time.Millisecond)
		}
		if tenth := seconds * time.Second / 10; spent < tenth || spent > tenth+3*(budgetBurst+cost) {
			t.Errorf("spent %v in %ds, want %v and the bursts", spent, seconds, tenth)
		}
	})
}

func TestOnlyTimeClearsASuspect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, from := newFailureBudget(), networkOf(caller)
		b.noteFailure(networkOf(netip.AddrFrom16(caller.As16())), budgetBurst)
		b.noteSuccess(from)
		if b.allows(from) {
			t.Error("a good token, or another spelling of the address, cleared it")
		}
		pass(suspicionLasts)
		if pool, _ := b.standingLocked(from, time.Now()); pool != b.proven {
			t.Error("it is still a suspect")
		}
	})
}

func TestOnlyBadSignaturesAreCharged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := identitytest.NewKey(t, "k")
		r, v := inlineVerifier(t, key)
		expired, foreign := key.Token(t, issuer, object{"exp": 1}), key.Token(t, "https://other.example", nil)
		unknownKey := identitytest.NewKey(t, "other").Token(t, issuer, nil)
		for range 1000 {
			for _, token := range []string{expired, foreign, unknownKey, key.Token(t, issuer, nil)} {
				v.Verify(token, netip.Addr{})
			}
		}
		if got, want := r.Counts(), (Counts{Verified: 1000, Failed: 3000}); got != want {
			t.Errorf("counts = %+v, want %+v", got, want)
		}
	})
}

func TestTheDearestTokenCanBeCharged(t *testing.T) {
	keys := make([]identitytest.Key, 2*maxCandidates)
	for i := range keys {
		keys[i] = identitytest.NewKeyFor(t, "", jose.ES512)
	}
	token, _ := parseToken(identitytest.NewKeyFor(t, "", jose.ES512).Token(t, issuer, nil))
	token.size = maxTokenBytes
	_, cost := token.findSigner(must(parseInlineKeys(identitytest.JWKS(t, keys...))).candidates("", jose.ES512))
	if cost == 0 || cost > budgetBurst {
		t.Errorf("it costs %v, want up to %v", cost, budgetBurst)
	}
}
