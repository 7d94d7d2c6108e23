package policy

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/limiters"
)

// rule compiles an algorithm. It returns nil for one that is unlimited.
func (c *compiler) rule(at *field.Path, spec *v1alpha1.Algorithm, l *limit, override string, how counting) *limiters.Rule {
	c.exactlyOne(at,
		choice{"tokenBucket", spec.TokenBucket != nil},
		choice{"fixedWindow", spec.FixedWindow != nil},
		choice{"slidingWindow", spec.SlidingWindow != nil},
		choice{"concurrency", spec.Concurrency != nil},
		choice{"quota", spec.Quota != nil},
		choice{"unlimited", spec.Unlimited != nil})
	algorithm := c.algorithm(at, spec, how.queue)
	if algorithm == nil {
		return nil
	}
	name := how.counterName(l, override)
	if spec.Quota != nil && len(how.by) > 0 { // so that a change of plan grants no new month
		name = how.counterName(l, "")
	}
	rule, err := limiters.NewRule(name, algorithm)
	if err != nil {
		c.add(field.InternalError(at, err))
		return nil
	}
	if l.finalCost != nil {
		rule = rule.WithFinalCost()
	}
	return rule.Variant(override).OnStoreFailure(l.policy.onStoreFailure)
}

func (c *compiler) failureMode(at *field.Path, mode v1alpha1.OnStoreFailure) limiters.FailureMode {
	switch oneOf(c, at, mode, v1alpha1.OnStoreFailureLocal, v1alpha1.OnStoreFailureAllow, v1alpha1.OnStoreFailureDeny) {
	case v1alpha1.OnStoreFailureAllow:
		return limiters.FailAllow
	case v1alpha1.OnStoreFailureDeny:
		return limiters.FailDeny
	}
	return limiters.FailLocal
}

// algorithm checks each algorithm that is given, though only one may be.
func (c *compiler) algorithm(at *field.Path, spec *v1alpha1.Algorithm, queue limiters.Queue) (algorithm limiters.Algorithm) {
	if s, at := spec.TokenBucket, at.Child("tokenBucket"); s != nil {
		algorithm = limiters.TokenBucket{
			Limit:           c.count(at.Child("limit"), s.Limit, 0),
			TokensPerPeriod: c.count(at.Child("tokensPerPeriod"), s.TokensPerPeriod, 1),
			Period:          c.duration(at.Child("period"), s.Period, ""),
			Queue:           queue,
		}
	}
	if s, at := spec.FixedWindow, at.Child("fixedWindow"); s != nil {
		algorithm = limiters.FixedWindow{
			Limit:  c.count(at.Child("limit"), s.Limit, 0),
			Window: c.duration(at.Child("window"), s.Window, ""),
			Queue:  queue,
		}
	}
	if s, at := spec.SlidingWindow, at.Child("slidingWindow"); s != nil {
		algorithm = limiters.SlidingWindow{
			Limit:    c.count(at.Child("limit"), s.Limit, 0),
			Window:   c.duration(at.Child("window"), s.Window, ""),
			Segments: int(optional(c, at.Child("segments"), s.Segments, limiters.DefaultSegments, 1, v1alpha1.MaxSegments)),
			Queue:    queue,
		}
	}
	if s, at := spec.Concurrency, at.Child("concurrency"); s != nil {
		algorithm = limiters.Concurrency{
			Limit:        c.count(at.Child("limit"), s.Limit, 0),
			LeaseTimeout: c.duration(at.Child("leaseTimeout"), s.LeaseTimeout, "1m"),
			RetryAfter:   c.duration(at.Child("retryAfter"), s.RetryAfter, "1s"),
			Queue:        queue,
		}
	}
	if s, at := spec.Quota, at.Child("quota"); s != nil {
		algorithm = limiters.Quota{
			Limit:    c.count(at.Child("limit"), s.Limit, 0),
			Per:      cmp.Or(periods[oneOf(c, at.Child("per"), s.Per, "Month", "Minute", "Hour", "Day", "Week", "Year")], limiters.Month),
			Location: c.timeZone(at.Child("timeZone"), s.TimeZone),
			Queue:    queue,
		}
	}
	return algorithm
}

var periods = map[string]limiters.Period{
	"Minute": limiters.Minute, "Hour": limiters.Hour, "Day": limiters.Day,
	"Week": limiters.Week, "Month": limiters.Month, "Year": limiters.Year,
}

func (c *compiler) timeZone(at *field.Path, name string) *time.Location {
	location, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // which replicas might not agree on
		c.invalid(at, name, "must be a time zone's name, spelt like UTC or Europe/Berlin")
	}
	return location
}

func (c *compiler) queue(at *field.Path, spec *v1alpha1.Queue, p *Policy) limiters.Queue {
	if spec == nil {
		return limiters.Queue{}
	}
	queue := limiters.Queue{
		Limit:   c.count(at.Child("limit"), spec.Limit, 0),
		MaxWait: c.duration(at.Child("maxWait"), spec.MaxWait, "10s"),
		Group:   p.namespace,
	}
	if oneOf(c, at.Child("order"), spec.Order, v1alpha1.OldestFirst, v1alpha1.NewestFirst) == v1alpha1.NewestFirst {
		queue.Order = limiters.NewestFirst
	}
	return queue
}
