package limiters

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
)

// A ticket is a version byte and then, for each lease: the rule's ID, the
// partition's ID, the receipt, the lease's timeout, its cost, and 1 if a
// [Fallback] holds it in memory. It is written in base64.
const (
	ticketVersion   = 1
	ticketEntrySize = 2*len(ID{}) + 4*8 + 1
	// ticketScratch keeps the tickets of ordinary requests off the heap.
	ticketScratch = 1 + 8*ticketEntrySize
)

var errBadTicket = errors.New("limiters: not a lease ticket")

// AppendTicket appends text that names the leases among claims, or nothing if
// there are none. Whoever has the text can release or renew them without
// knowing their rules: see [ParseTicket].
func AppendTicket(dst []byte, claims []Claim) []byte {
	var scratch [ticketScratch]byte
	raw := append(scratch[:0], ticketVersion)
	for i := range claims {
		if c := &claims[i]; c.Leased() {
			raw = append(append(raw, c.Rule.id[:]...), c.Partition[:]...)
			raw = binary.BigEndian.AppendUint64(raw, uint64(c.Receipt.Serial))
			raw = binary.BigEndian.AppendUint64(raw, c.Receipt.Secret)
			raw = binary.BigEndian.AppendUint64(raw, uint64(c.Rule.span))
			raw = append(binary.BigEndian.AppendUint64(raw, uint64(c.Cost)), 0)
			if c.local {
				raw[len(raw)-1] = 1
			}
		}
	}
	if len(raw) == 1 {
		return dst
	}
	return base64.RawURLEncoding.AppendEncode(dst, raw)
}

// ParseTicket returns the claims that a ticket names, for [Gate.Refund] or [Gate.Renew].
func ParseTicket(ticket string) ([]Claim, error) {
	raw, err := base64.RawURLEncoding.DecodeString(ticket)
	if err != nil || len(raw) <= 1 || raw[0] != ticketVersion || (len(raw)-1)%ticketEntrySize != 0 {
		return nil, errBadTicket
	}
	claims := make([]Claim, 0, len(raw)/ticketEntrySize)
	seen := map[ID]bool{}
	for entry := raw[1:]; len(entry) > 0; entry = entry[ticketEntrySize:] {
		number := func(i int) uint64 { return binary.BigEndian.Uint64(entry[32+8*i:]) }
		c := Claim{
			Rule:      &Rule{id: ID(entry), kind: KindConcurrency, span: int64(number(2))},
			Partition: ID(entry[16:]),
			Cost:      int64(number(3)),
			Charged:   true,
			local:     entry[ticketEntrySize-1] == 1,
			Receipt:   Receipt{Serial: int64(number(0)), Secret: number(1)},
		}
		inBounds := number(2) <= uint64(maxDuration) && number(3) <= MaxCount && entry[ticketEntrySize-1] <= 1
		if seen[c.counter()] || !inBounds {
			return nil, errBadTicket
		}
		seen[c.counter()] = true
		claims = append(claims, c)
	}
	return claims, nil
}
