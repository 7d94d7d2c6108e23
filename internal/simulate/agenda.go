package simulate

// agenda is a heap of values by time, and then by the order in which they were added.
// With container/heap, every value would be an allocation.
type agenda[T any] struct {
	items []appointment[T]
	added uint64
}

type appointment[T any] struct {
	at    int64
	order uint64
	value T
}

func (a *appointment[T]) before(b *appointment[T]) bool {
	return a.at < b.at || a.at == b.at && a.order < b.order
}

func (a *agenda[T]) len() int { return len(a.items) }

// first returns the earliest time. The agenda must not be empty.
func (a *agenda[T]) first() int64 { return a.items[0].at }

func (a *agenda[T]) push(at int64, value T) {
	a.added++
	a.items = append(a.items, appointment[T]{at, a.added, value})
	a.rise(len(a.items) - 1)
}

func (a *agenda[T]) rise(i int) {
	item := a.items[i]
	for ; i > 0 && item.before(&a.items[(i-1)/2]); i = (i - 1) / 2 {
		a.items[i] = a.items[(i-1)/2]
	}
	a.items[i] = item
}

// pop moves the hole down to a leaf before it fills it, since the last item nearly always belongs there.
func (a *agenda[T]) pop() T {
	items, last, hole := a.items, len(a.items)-1, 0
	value := items[0].value
	for child := 1; child < last; child = 2*hole + 1 {
		if child+1 < last && items[child+1].before(&items[child]) {
			child++
		}
		items[hole], hole = items[child], child
	}
	items[hole] = items[last]
	a.rise(hole)
	items[last], a.items = appointment[T]{}, items[:last]
	return value
}
