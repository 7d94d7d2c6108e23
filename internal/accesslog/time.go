package accesslog

import (
	"bytes"
	"regexp"
	"strconv"
	"time"
)

const commonLayout = "02/Jan/2006:15:04:05 -0700"

// A time outside these is a mistake, and too far from the others to count the nanoseconds between them.
var earliest, latest = time.Date(1990, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

// parseTime reads RFC 3339, the common log format's time, or a number since the epoch. It never guesses a zone.
func (p *parser) parseTime(text []byte) (t time.Time, err error) {
	switch {
	case len(text) > 4 && text[4] == '-':
		t, err = parseISO(text)
	case len(text) > 2 && text[2] == '/':
		t, err = p.clock.parse(text)
	default:
		var n float64
		n, err = strconv.ParseFloat(string(text), 64)
		t = sinceEpoch(n)
	}
	if err != nil && zoneless.Match(text) {
		return time.Time{}, errZone
	}
	if err != nil || t.Before(earliest) || t.After(latest) {
		return time.Time{}, errTime
	}
	return t.UTC(), nil
}

// looseLayouts have a space for the T, or a zone as strftime's %z, Ruby or Go writes it.
var looseLayouts = []string{
	"2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700",
	"2006-01-02 15:04:05 Z0700", "2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04:05 UTC", "2006-01-02 15:04:05 -0700 MST",
}

var zoneless = regexp.MustCompile(`^[\w/-]+[T :]\d\d:\d\d:\d\d([.,]\d+)?$`)

func parseISO(text []byte) (t time.Time, err error) {
	err = t.UnmarshalText(text)
	for i := 0; err != nil && i < len(looseLayouts); i++ {
		t, err = time.Parse(looseLayouts[i], string(text))
	}
	return t, err
}

// sinceEpoch tells seconds, milliseconds, microseconds and nanoseconds apart by their size.
func sinceEpoch(n float64) time.Time {
	for _, perSecond := range [...]float64{1, 1e3, 1e6, 1e9} {
		if n > 0 && n/perSecond < float64(latest.Unix()) {
			return time.UnixMicro(int64(n*(1e6/perSecond) + 0.5))
		}
	}
	return time.Time{}
}

// commonClock remembers the last time, which whole seconds make the same for many lines.
type commonClock struct {
	text []byte
	time time.Time
	err  error
}

func (c *commonClock) parse(text []byte) (time.Time, error) {
	if !bytes.Equal(text, c.text) {
		c.text = append(c.text[:0], text...)
		c.time, c.err = time.Parse(commonLayout, string(text))
	}
	return c.time, c.err
}
