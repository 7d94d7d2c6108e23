package identity

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Claims are what a verified token says. They are immutable, and so is all that their methods return.
// A nil *Claims has no claims.
type Claims struct {
	tree  members
	plain map[string]any
	bytes int // an estimate of the memory that they hold, on the high side
}

// members are a JSON object's, sorted by name.
type members []member

type member struct {
	name   string
	texts  []string
	nested members
}

// Values returns a claim as text: one item for a string, number or bool, and for a list those of its items.
// The name is taken literally if there is such a claim, and otherwise as a dotted path. It does not allocate.
func (c *Claims) Values(name string) []string {
	if c == nil {
		return nil
	}
	if m := c.tree.find(name); m != nil {
		return m.texts
	}
	return nil
}

// Map returns the claims as plain Go values. A whole number is an int64 if it fits, else a uint64 if it fits.
// Any other number is a float64.
func (c *Claims) Map() map[string]any {
	if c == nil {
		return nil
	}
	return c.plain
}

// find tries each dot as a step down, since a name on the path may hold dots of its own.
func (ms members) find(path string) *member {
	if m := ms.named(path); m != nil {
		return m
	}
	for dot := strings.LastIndexByte(path, '.'); dot >= 0; dot = strings.LastIndexByte(path[:dot], '.') {
		if parent := ms.named(path[:dot]); parent != nil {
			if m := parent.nested.find(path[dot+1:]); m != nil {
				return m
			}
		}
	}
	return nil
}

func (ms members) named(name string) *member {
	if i, ok := slices.BinarySearchFunc(ms, name, func(m member, name string) int { return strings.Compare(m.name, name) }); ok {
		return &ms[i]
	}
	return nil
}

func parseClaims(payload []byte) (*Claims, bool) {
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber()
	var object map[string]any
	if decoder.Decode(&object) != nil {
		return nil, false
	}
	return newClaims(object), true
}

// newClaims neither changes nor keeps the object's maps and lists.
func newClaims(object map[string]any) *Claims {
	c := &Claims{}
	c.plain, c.tree = c.addObject(object)
	return c
}

// What the parts of claims take in memory, besides their text.
const (
	objectBytes = 400
	memberBytes = 144
	valueBytes  = 80
)

func (c *Claims) addObject(object map[string]any) (map[string]any, members) {
	plain, tree := make(map[string]any, len(object)), make(members, 0, len(object))
	c.bytes += objectBytes
	for name, value := range object {
		m := member{name: name}
		plain[name], m.texts, m.nested = c.addValue(value)
		tree = append(tree, m)
		c.bytes += memberBytes + textBytes(name)
	}
	slices.SortFunc(tree, func(a, b member) int { return strings.Compare(a.name, b.name) })
	return plain, tree
}

func (c *Claims) addValue(value any) (plain any, texts []string, nested members) {
	c.bytes += valueBytes
	switch value := value.(type) {
	case map[string]any:
		plain, nested = c.addObject(value)
		return plain, nil, nested
	case []any:
		plain, texts = c.addList(value)
		return plain, texts, nil
	}
	plain, text, ok := scalar(value)
	if !ok {
		return nil, nil, nil
	}
	c.bytes += textBytes(text)
	return plain, []string{text}, nil
}

func (c *Claims) addList(list []any) (plain []any, texts []string) {
	plain = make([]any, len(list))
	for i, item := range list {
		var itemTexts []string
		plain[i], itemTexts, _ = c.addValue(item)
		if _, isList := item.([]any); !isList {
			texts = append(texts, itemTexts...)
		}
	}
	return plain, slices.Clip(texts)
}

// textBytes allows for the allocator's rounding up.
func textBytes(text string) int { return len(text) + len(text)/4 }

func scalar(value any) (plain any, text string, ok bool) {
	switch v := value.(type) {
	case string:
		return value, v, true
	case bool:
		return value, strconv.FormatBool(v), true
	case int:
		return scalar(int64(v))
	case int64:
		return value, strconv.FormatInt(v, 10), true
	case float64:
		if v == math.Trunc(v) && math.Abs(v) < 1<<63 {
			return scalar(int64(v))
		}
		return value, strconv.FormatFloat(v, 'f', -1, 64), true
	case json.Number:
		return number(string(v))
	}
	return nil, "", false
}

// number keeps an integer's digits, since a float64 would give two large ids the same text.
func number(literal string) (plain any, text string, ok bool) {
	approximate, err := strconv.ParseFloat(literal, 64)
	digits, fraction, _ := strings.Cut(literal, ".")
	if strings.ContainsAny(literal, "eE") || strings.Trim(fraction, "0") != "" {
		if err != nil { // out of range
			return approximate, literal, true
		}
		return scalar(approximate)
	}
	if signed, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return scalar(signed)
	}
	if unsigned, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return unsigned, strings.Clone(digits), true
	}
	return approximate, strings.Clone(digits), true
}
