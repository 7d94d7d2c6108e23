package identity

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestCacheKeepsToItsMemory(t *testing.T) {
	const bound = 4 << 20
	listOf := func(item string) string { return `{"a":[` + strings.Repeat(item+",", 50) + `0]}` }
	var wide strings.Builder
	for i := range 57 { // a map has just doubled at this size
		fmt.Fprintf(&wide, `"claim-%d":"value",`, i)
	}
	for name, payload := range map[string]string{
		"small":   `{"iss":"x","exp":1700000000}`,
		"usual":   `{"iss":"https://id.example","sub":"ann","aud":["shop"],"exp":1700000000,"access":{"roles":["a","b"]}}`,
		"long":    `{"a":"` + strings.Repeat("x", 6913) + `"}`,
		"wide":    "{" + wide.String() + `"z":0}`,
		"objects": listOf(`{"":1000}`),
		"lists":   listOf(`[[1000]]`),
		"numbers": listOf(`1e300`),
	} {
		before, cache := liveHeap(), newTokenCache(bound)
		favourite := newTokenID(1, "favourite")
		for i, added := 0, 0; added < 3*bound; i++ {
			claims, _ := parseClaims([]byte(payload))
			token := verifiedToken{claims: claims}
			if i < 2 { // twice, as when two requests race
				cache.add(favourite, token)
			}
			cache.add(newTokenID(1, fmt.Sprint(i)), token)
			if _, ok := cache.get(favourite); !ok {
				t.Fatalf("%s: the token in steady use was dropped", name)
			}
			added += token.bytes()
		}
		if held := liveHeap() - before; held > bound || held < bound/4 {
			t.Errorf("%s: the cache holds %d bytes, want near %d and no more", name, held, bound)
		}
		runtime.KeepAlive(cache)
	}
}
