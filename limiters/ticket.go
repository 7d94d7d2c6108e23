package limiters

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
)

// A ticket is a version byte and then, for each claim: the rule's ID, the
// partition's ID, the receipt, the lease's timeout, the cost, and 1 if a
// [Fallback] counted it in memory. It is written in base64.
const (
	ticketVersion   = 1
	ticketEntrySize = 2*len(ID{}) + 4*8 + 1
	// ticketScratch keeps the tickets of ordinary requests off the heap.
	ticketScratch = 1 + 8*ticketEntrySize
)

var errBadTicket = errors.New("limiters: not a ticket")

type ticketEntry struct {
	rule, partition ID
	receipt         Receipt
	timeout, cost   int64
	local           bool
}

// AppendTicket appends text that names the leases among claims, or nothing if
// there are none. Whoever has the text can release or renew them without
// knowing their rules: see [ParseTicket].
func AppendTicket(dst []byte, claims []Claim) []byte {
	var scratch [ticketScratch]byte
	raw := scratch[:0]
	for i := range claims {
		if c := &claims[i]; c.Leased() {
			raw = ticketEntry{c.Rule.id, c.Partition, c.Receipt, c.Rule.span, c.Cost, c.local}.append(raw)
		}
	}
	return appendTicketText(dst, raw)
}

// ParseTicket returns the claims that a ticket names, for [Gate.Refund] or [Gate.Renew].
func ParseTicket(ticket string) ([]Claim, error) {
	entries, err := parseTicketText(ticket)
	claims := make([]Claim, len(entries))
	for i, e := range entries {
		claims[i] = e.claim(&Rule{id: e.rule, kind: KindConcurrency, span: e.timeout})
	}
	if err != nil || Distinct(claims) != nil {
		return nil, errBadTicket
	}
	return claims, nil
}

func (e ticketEntry) claim(rule *Rule) Claim {
	return Claim{Rule: rule, Partition: e.partition, Cost: e.cost, Charged: true, Receipt: e.receipt, local: e.local}
}

func (e ticketEntry) append(raw []byte) []byte {
	if len(raw) == 0 {
		raw = append(raw, ticketVersion)
	}
	raw = append(append(raw, e.rule[:]...), e.partition[:]...)
	for _, number := range [...]uint64{uint64(e.receipt.Serial), e.receipt.Secret, uint64(e.timeout), uint64(e.cost)} {
		raw = binary.BigEndian.AppendUint64(raw, number)
	}
	if e.local {
		return append(raw, 1)
	}
	return append(raw, 0)
}

// ticketEncoding gives a ticket one spelling, as a bill is known by its text.
var ticketEncoding = base64.RawURLEncoding.Strict()

func appendTicketText(dst, raw []byte) []byte { return ticketEncoding.AppendEncode(dst, raw) }

// maxTicketEntries is far above the limits that one request can have, and keeps a forged ticket cheap.
const maxTicketEntries = 4096

func parseTicketText(text string) ([]ticketEntry, error) {
	count := ticketEncoding.DecodedLen(len(text)) / ticketEntrySize
	size := 1 + count*ticketEntrySize
	if count == 0 || count > maxTicketEntries || len(text) != ticketEncoding.EncodedLen(size) {
		return nil, errBadTicket
	}
	raw, err := ticketEncoding.DecodeString(text)
	if err != nil || len(raw) != size || raw[0] != ticketVersion { // decoding skips line breaks
		return nil, errBadTicket
	}
	entries := make([]ticketEntry, 0, count)
	for entry := range slices.Chunk(raw[1:], ticketEntrySize) {
		number := func(i int) uint64 { return binary.BigEndian.Uint64(entry[32+8*i:]) }
		local := entry[ticketEntrySize-1]
		if number(2) > uint64(maxDuration) || number(3) > MaxCount || local > 1 {
			return nil, errBadTicket
		}
		receipt := Receipt{int64(number(0)), number(1)}
		entries = append(entries, ticketEntry{ID(entry), ID(entry[16:]), receipt, int64(number(2)), int64(number(3)), local == 1})
	}
	return entries, nil
}
