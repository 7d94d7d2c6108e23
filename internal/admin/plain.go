package admin

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Clients choose what is in a key, so all that is printed passes through here. No control,
// formatting or direction character reaches a terminal as itself.

// SharedKey is printed for the key of the shared partition.
const SharedKey = "(shared)"

// Printable escapes what is not, in the way of JSON.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// Word quotes a value that could pass for several, or for another. Anything but ASCII
// is escaped, as letters can look alike, and those of some scripts reorder a line.
func Word(value string) string {
	quoted := strconv.QuoteToASCII(value)
	if value == "" || len(quoted) != len(value)+2 || strings.ContainsAny(value, " ,=") {
		return quoted
	}
	return value
}

// WriteJSON writes a report so that it is safe on a terminal, and decodes to the same strings.
func WriteJSON(w io.Writer, report any) error {
	encoded, err := json.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	lines := convert(strings.Split(string(encoded), "\n"), Printable)
	_, err = fmt.Fprintln(w, strings.Join(lines, "\n"))
	return err
}
