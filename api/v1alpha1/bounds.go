package v1alpha1

import "time"

// The bounds of a policy. Schema markers cannot name constants, so they repeat these values,
// and a test against a real API server keeps the two in step. Every integer needs a maximum in the
// schema: the API server does not check that a value fits its Go type, and one that did not would
// break the decoding of every list that held it.
const (
	// MaxCount bounds limits and costs. Up to it, a float64 holds every whole number exactly.
	MaxCount = 1 << 53

	MaxLimits     = 64
	MaxOverrides  = 1000
	MaxExemptions = 256
	MaxTargets    = 16
	MaxAudiences  = 64
	MaxKeys       = 8
	MaxListItems  = 10000
	MaxSegments   = 1000

	MaxNameLength       = 63
	MaxExpressionLength = 4096
	MaxRegexLength      = 1024
	MaxURILength        = 2048
	MaxJWKSLength       = 65536
	MaxBodyLength       = 16384
	MaxResponseHeaders  = 32

	MinDuration = time.Millisecond
	MaxDuration = 3650 * day

	// NamePattern is the form of a limit's or an override's name.
	NamePattern = `^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$`
)
