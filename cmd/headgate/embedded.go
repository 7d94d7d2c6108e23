package main

// The image holds this binary and nothing else, so the binary brings its own CA roots and
// time zones. Each is used only where the system has none.
import (
	_ "time/tzdata"

	_ "golang.org/x/crypto/x509roots/fallback"
)
