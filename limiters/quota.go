package limiters

import (
	"cmp"
	"time"
)

// Quota admits Limit permits in each period of the calendar. Unused ones do not carry over.
type Quota struct {
	Limit int64
	Per   Period
	// Location is the calendar's time zone; nil means UTC.
	Location *time.Location
	Queue    Queue
}

func (q Quota) rule() (Rule, error) {
	calendar := &Calendar{per: q.Per, location: cmp.Or(q.Location, time.UTC)}
	r := Rule{kind: KindQuota, limit: q.Limit, refill: MaxCount, calendar: calendar, queue: q.Queue}
	return r, inRange("Per", q.Per, Minute, Year)
}

// Period is a unit of the calendar.
type Period int

// The values go into rules' IDs, so they must not change. A week begins on Monday.
const (
	Minute Period = iota + 1
	Hour
	Day
	Week
	Month
	Year
)

// Calendar is a [Quota]'s periods.
type Calendar struct {
	per      Period
	location *time.Location
}

// End returns the end of the period that holds t.
func (c *Calendar) End(t time.Time) time.Time {
	t = t.In(c.location)
	year, month, day := t.Date()
	switch c.per {
	case Minute:
		return nextMultiple(t, time.Minute)
	case Hour:
		return nextMultiple(t, time.Hour)
	case Day:
		day++
	case Week:
		day += 7 - (int(t.Weekday())+6)%7
	case Month:
		month, day = month+1, 1
	default:
		year, month, day = year+1, time.January, 1
	}
	return whenClocksShow(t, time.Date(year, month, day, 0, 0, 0, 0, time.UTC))
}

// nextMultiple counts real time, so an hour that daylight saving repeats is two periods.
func nextMultiple(t time.Time, unit time.Duration) time.Time {
	offset := zoneOffset(t)
	return t.Add(offset).Truncate(unit).Add(unit - offset)
}

// whenClocksShow returns the first time after t at which the clocks of its zone have reached
// a reading, given in UTC. For a midnight that is skipped or repeated, time.Date promises nothing.
func whenClocksShow(t, reading time.Time) time.Time {
	for {
		at := reading.Add(-zoneOffset(t))
		if at.Before(t) {
			return t // they jumped past it
		}
		_, change := t.ZoneBounds()
		if !change.After(t) || at.Before(change) {
			return at
		}
		t = change
	}
}

func zoneOffset(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

func (c *Calendar) end(now int64) int64 { return c.End(time.Unix(0, now)).UnixNano() }
