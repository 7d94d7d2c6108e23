package simulate

import "headgate.dev/headgate/internal/accesslog"

// bytesPerEntry is the average size beyond which a sorter holds fewer entries.
const bytesPerEntry = 1 << 10

// sorter holds entries back, and gives out the one that began first. A proxy logs a request when it ends.
type sorter struct {
	capacity int
	bytes    int
	held     agenda[*accesslog.Entry]
	free     []*accesslog.Entry
}

func newSorter(capacity int) *sorter { return &sorter{capacity: capacity} }

func (s *sorter) len() int { return s.held.len() }

func (s *sorter) full() bool { return s.len() > s.capacity || s.bytes/bytesPerEntry > s.capacity }

// vacancy returns the entry that the next push adds, for the caller to fill in.
func (s *sorter) vacancy() *accesslog.Entry {
	if len(s.free) == 0 {
		block := make([]accesslog.Entry, 256)
		for i := range block {
			s.free = append(s.free, &block[len(block)-1-i])
		}
	}
	return s.free[len(s.free)-1]
}

func (s *sorter) push() {
	e := s.vacancy()
	s.free = s.free[:len(s.free)-1]
	s.bytes += e.Size()
	s.held.push(e.Start.UnixNano(), e)
}

func (s *sorter) pop() accesslog.Entry {
	slot := s.held.pop()
	e := *slot
	*slot = accesslog.Entry{}
	s.bytes -= e.Size()
	s.free = append(s.free, slot)
	return e
}
