package limiters_test

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"headgate.dev/headgate/limiters"
)

func calendar(per limiters.Period, zone string) *limiters.Calendar {
	return limiters.MustRule("", limiters.Quota{Per: per, Location: must(time.LoadLocation(zone))}).Shape().Calendar
}

func TestPeriodEnds(t *testing.T) {
	for _, tc := range []struct {
		per            limiters.Period
		zone, at, want string
	}{
		{limiters.Minute, "UTC", "2030-01-01T00:00:00Z", "2030-01-01T00:01:00Z"},
		{limiters.Hour, "Asia/Kathmandu", "2030-01-01T10:59:59+05:45", "2030-01-01T11:00:00+05:45"},
		{limiters.Hour, "Europe/Berlin", "2030-10-27T02:30:00+02:00", "2030-10-27T02:00:00+01:00"},
		{limiters.Hour, "Australia/Lord_Howe", "2030-10-06T01:45:00+10:30", "2030-10-06T02:30:00+11:00"},
		{limiters.Day, "Europe/Berlin", "2030-03-31T00:00:00+01:00", "2030-04-01T00:00:00+02:00"},
		{limiters.Day, "Europe/Berlin", "2030-10-27T00:00:00+02:00", "2030-10-28T00:00:00+01:00"},
		// A midnight that is skipped, one that is repeated, one that is put off, and a day that never was.
		{limiters.Day, "America/Havana", "2024-03-09T12:00:00-05:00", "2024-03-10T01:00:00-04:00"},
		{limiters.Day, "America/Havana", "2024-11-02T12:00:00-04:00", "2024-11-03T00:00:00-04:00"},
		{limiters.Day, "America/Santiago", "2024-04-06T12:00:00-03:00", "2024-04-07T00:00:00-04:00"},
		{limiters.Day, "Pacific/Apia", "2011-12-29T12:00:00-10:00", "2011-12-31T00:00:00+14:00"},
		{limiters.Week, "UTC", "2030-01-06T23:59:59Z", "2030-01-07T00:00:00Z"},
		{limiters.Week, "UTC", "2030-01-07T00:00:00Z", "2030-01-14T00:00:00Z"},
		{limiters.Month, "UTC", "2030-01-31T12:00:00Z", "2030-02-01T00:00:00Z"},
		{limiters.Month, "UTC", "2032-02-29T12:00:00Z", "2032-03-01T00:00:00Z"},
		{limiters.Month, "Asia/Tokyo", "2030-11-30T15:00:00Z", "2031-01-01T00:00:00+09:00"},
		{limiters.Year, "America/New_York", "2032-12-31T12:00:00-05:00", "2033-01-01T00:00:00-05:00"},
		{limiters.Year, "Australia/Sydney", "2032-06-01T12:00:00+10:00", "2033-01-01T00:00:00+11:00"},
	} {
		at, want := must(time.Parse(time.RFC3339, tc.at)), must(time.Parse(time.RFC3339, tc.want))
		if got := calendar(tc.per, tc.zone).End(at); !got.Equal(want) {
			t.Errorf("period %d in %s at %s ends at %s, want %s", tc.per, tc.zone, at, got, want)
		}
	}
}

func TestAPeriodEndsWhenTheDateChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		zone := oneOf(random, "Africa/Cairo", "America/Havana", "America/Santiago", "Asia/Beirut", "Europe/London", "Pacific/Chatham")
		location, at := must(time.LoadLocation(zone)), time.Unix(1_700_000_000+random.Int64N(20*365*24*3600), 0)
		for per, layout := range map[limiters.Period]string{limiters.Day: time.DateOnly, limiters.Month: "2006-01", limiters.Year: "2006"} {
			label := func(t time.Time) string { return t.In(location).Format(layout) }
			if end := calendar(per, zone).End(at); label(end.Add(-1)) != label(at) || label(end) == label(at) {
				t.Fatalf("in %s, %s ends at %s", zone, label(at), end)
			}
		}
	}
}

// The fake clock starts at midnight UTC on 1 January 2000, a leap year.
func TestAQuotaFollowsTheCalendar(t *testing.T) {
	const day = 24 * hour
	quota := limiters.Quota{Limit: 2, Per: limiters.Month}
	for name, newLimiter := range map[string]func() limiters.PartitionedLimiter[string]{
		"standalone": func() limiters.PartitionedLimiter[string] {
			return limiters.Unpartitioned[string](must(limiters.New(quota)))
		},
		"partitioned": func() limiters.PartitionedLimiter[string] {
			rule := limiters.MustRule("", quota)
			return limiters.NewPartitioned(func(key string) limiters.Partition[string] { return limiters.Limit(key, rule) }, limiters.MemoryOptions{})
		},
	} {
		bubble(t, name, func(t *testing.T) {
			pass(58 * day)
			l := newLimiter()
			equal(t, "granted on 28 February", must(l.Acquire("", 2)).Granted(), true)
			pass(2*day - second)
			retryAfter, _ := must(l.Acquire("", 1)).RetryAfter()
			equal(t, "RetryAfter", retryAfter, second)
			pass(second)
			equal(t, "available in March", l.Available(""), 2)
		})
	}
}

func TestAQuotasIdleTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := must(limiters.New(limiters.Quota{Limit: 1, Per: limiters.Hour}))
		pass(minute)
		idle, _ := l.IdleFor()
		equal(t, "idle at first", idle, minute)
		must(l.Acquire(1))
		pass(hour)
		idle, _ = l.IdleFor()
		equal(t, "idle since the hour", idle, minute)
	})
}
