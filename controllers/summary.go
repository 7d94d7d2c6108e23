package controllers

import (
	"cmp"
	"fmt"
	"strings"

	"headgate.dev/headgate/api/v1alpha1"
)

const (
	maxLimitsShown = 2
	maxKeysLength  = 40
)

// summarize says valid limits in a few words, such as "100/1m per IP, 5 in flight, +1 more".
func summarize(limits []v1alpha1.Limit) string {
	var parts []string
	for _, limit := range limits[:min(len(limits), maxLimitsShown)] {
		parts = append(parts, describeLimit(limit))
	}
	if hidden := len(limits) - len(parts); hidden > 0 {
		parts = append(parts, fmt.Sprintf("+%d more", hidden))
	}
	return strings.Join(parts, ", ")
}

func describeLimit(limit v1alpha1.Limit) string {
	text := describeAlgorithm(limit.Algorithm)
	if len(limit.By) > 0 && limit.Unlimited == nil {
		var keys []string
		for _, key := range limit.By {
			keys = append(keys, describeKey(key))
		}
		text += " per " + abridge(strings.Join(keys, "+"), maxKeysLength)
	}
	if len(limit.Overrides) > 0 {
		text += " with overrides"
	}
	if limit.Mode == v1alpha1.ModeShadow {
		text += " (shadow)"
	}
	return text
}

func describeAlgorithm(a v1alpha1.Algorithm) string {
	switch {
	case a.TokenBucket != nil:
		return fmt.Sprintf("%d/%s burst %d", *a.TokenBucket.TokensPerPeriod, a.TokenBucket.Period, *a.TokenBucket.Limit)
	case a.FixedWindow != nil:
		return fmt.Sprintf("%d/%s", *a.FixedWindow.Limit, a.FixedWindow.Window)
	case a.SlidingWindow != nil:
		return fmt.Sprintf("%d/%s", *a.SlidingWindow.Limit, a.SlidingWindow.Window)
	case a.Quota != nil:
		return fmt.Sprintf("%d/%s", *a.Quota.Limit, strings.ToLower(cmp.Or(a.Quota.Per, "Month")))
	case a.Concurrency != nil:
		return fmt.Sprintf("%d in flight", *a.Concurrency.Limit)
	}
	return "unlimited"
}

func describeKey(key v1alpha1.Key) string {
	switch {
	case key.ClientIP != nil:
		return "IP"
	case key.Principal != nil:
		return "principal"
	case key.JWTClaim != "":
		return "claim " + key.JWTClaim
	case key.Header != "":
		return key.Header
	case key.Query != "":
		return "?" + key.Query
	case key.Cookie != "":
		return "cookie " + key.Cookie
	case key.PathSegment != nil:
		return fmt.Sprint("segment ", *key.PathSegment)
	}
	return "expression"
}
