package main

// A number without a default is a pointer, so that a 0 that was typed is refused like any other wrong number.

func outside(n *int, least, most int) bool { return n != nil && (*n < least || *n > most) }

func orZero(n *int) int {
	if n == nil {
		return 0
	}
	return *n
}
