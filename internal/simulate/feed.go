package simulate

import (
	"errors"
	"io"

	"headgate.dev/headgate/internal/accesslog"
)

// A batch ends at batchSize entries, or at batchBytes if its lines are long.
const batchSize, batchBytes, batchCount = 512, 1 << 20, 4

// feed reads and sorts a log on a core of its own, as that is half the work.
type feed struct {
	// A batch that has been replayed goes back through spare.
	batches, spare chan []accesslog.Entry
	// These may be read once batches is closed.
	seen seen
	err  error

	reader *accesslog.Reader
	held   *sorter
	batch  []accesslog.Entry
	bytes  int // in batch
}

func newFeed(reader *accesslog.Reader, reorder int) *feed {
	f := &feed{
		batches: make(chan []accesslog.Entry, batchCount), spare: make(chan []accesslog.Entry, batchCount),
		reader: reader, held: newSorter(reorder),
	}
	for range batchCount - 1 {
		f.spare <- nil
	}
	return f
}

func (f *feed) run() {
	defer close(f.batches)
	if err := f.readAll(); !errors.Is(err, io.EOF) {
		f.err = err
		return
	}
	for f.held.len() > 0 {
		f.passOne()
	}
	f.batches <- f.batch
}

func (f *feed) readAll() error {
	for {
		e := f.held.vacancy()
		if err := f.reader.Read(e); err != nil {
			return err
		}
		f.seen.add(e)
		for f.held.push(); f.held.full(); {
			f.passOne()
		}
	}
}

func (f *feed) passOne() {
	e := f.held.pop()
	if f.batch, f.bytes = append(f.batch, e), f.bytes+e.Size(); len(f.batch) == batchSize || f.bytes >= batchBytes {
		f.batches <- f.batch
		f.batch, f.bytes = <-f.spare, 0
	}
}
