package policy

import (
	"slices"
	"sort"
	"strings"
)

// There is no telling which value of a repeated header, parameter or cookie the backend will
// use. So an expression that reads one is evaluated for each: each time is one reading of the request.

// source is a part of a request in which a name may be repeated.
type source uint8

const (
	fromHeaders source = iota
	fromQuery
	fromCookies
	fromTrailers
	sourceCount
)

// readings steps through the ways to read a request.
type readings struct {
	// joined adds, for a header with several values, the reading of them all as one list.
	joined bool
	// forks has the repeated names in the order in which the expression met them.
	forks []fork
	// unread says that there were too many to go through.
	unread bool
	// operandSize is of the last value that a meter weighed.
	operandSize int
}

type fork struct {
	source source
	name   string
	values []string // those not yet tried, the present one first
}

// next moves to the next reading, and reports whether there is one.
func (r *readings) next() bool {
	for last := len(r.forks) - 1; last >= 0; last-- {
		if f := &r.forks[last]; len(f.values) > 1 {
			f.values = f.values[1:]
			return true
		}
		r.forks = r.forks[:last]
	}
	return false
}

// read returns the name's value in the present reading, or "" if it has none.
func (c *Check) read(from source, name string) string {
	c.spend(len(c.readings.forks) + len(name))
	for _, f := range c.readings.forks {
		if f.source == from && f.name == name {
			return f.values[0]
		}
	}
	values, joined := c.valuesFrom(from, name), ""
	if c.readings.joined && from == fromHeaders && len(values) > 0 && name != "host" {
		joined = c.joinedHeader(name)
	}
	if value, ok := only(values); ok && (joined == "" || joined == value) {
		return value
	}
	values = slices.Clone(values)
	if joined != "" {
		values = slices.Insert(values, 0, joined)
	}
	c.readings.forks = append(c.readings.forks, fork{from, name, values})
	return values[0]
}

func (c *Check) valuesFrom(from source, name string) []string {
	if from == fromHeaders {
		return c.readHeader(name, nil)
	}
	if from == fromTrailers {
		c.spendOnHeader(c.response.Trailers, name)
		return c.splitValues(c.response.Trailers, name, nil)
	}
	fields := c.fields(from)
	first := sort.Search(len(fields), func(i int) bool { return fields[i].Name >= name })
	repeats := sort.Search(len(fields)-first, func(i int) bool { return fields[first+i].Name != name })
	c.spend(lookUpSteps + repeats)
	c.values = c.values[:0]
	for _, field := range fields[first : first+repeats] {
		c.addValue(field.Value)
	}
	return c.values
}

func (c *Check) fields(from source) []Field {
	switch from {
	case fromQuery:
		if !c.query.done && !c.spend(strings.Count(c.Path, "&")*fieldSteps) {
			return nil
		}
		return c.parameters()
	case fromCookies:
		if !c.jar.done && !c.spend(c.mostCookies()*fieldSteps) {
			return nil
		}
		return c.cookies()
	case fromTrailers:
		return c.response.Trailers
	}
	return c.Headers
}

func (c *Check) mostCookies() (n int) {
	for i := range c.Headers {
		if c.Headers[i].Name == "cookie" {
			n += strings.Count(c.Headers[i].Value, "=")
		}
	}
	return n
}

func (c *Check) joinedHeader(name string) string {
	lines := make([]string, 0, 4)
	for _, header := range c.Headers {
		if header.Name == name {
			lines = append(lines, header.Value)
		}
	}
	return strings.Join(lines, ",")
}
