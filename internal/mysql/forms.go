package mysql

import (
	"encoding/hex"
	"math"
	"strconv"
)

// These write values as PostgreSQL prints them.

// AppendFloat takes the size of the column's values, in bytes.
func AppendFloat(to []byte, f float64, size int) []byte {
	limit := 1e15
	if size == 4 {
		f, limit = float64(float32(f)), 1e6
	}
	if magnitude := math.Abs(f); magnitude >= limit || magnitude != 0 && float32(magnitude) < 1e-4 {
		return strconv.AppendFloat(to, f, 'e', -1, 8*size)
	}
	return strconv.AppendFloat(to, f, 'f', -1, 8*size)
}

// AppendBits writes the lowest n.
func AppendBits(to []byte, bits uint64, n int) []byte {
	for n--; n >= 0; n-- {
		to = append(to, '0'+byte(bits>>n&1))
	}
	return to
}

// AppendBytes fills up with zeros to a length.
func AppendBytes(to, b []byte, length int) []byte {
	to = hex.AppendEncode(append(to, `\x`...), b)
	for range length - len(b) {
		to = append(to, "00"...)
	}
	return to
}

// AppendDigits writes the last width digits of n.
func AppendDigits(to []byte, n, width int) []byte {
	to = append(to, "000000000"[:width]...)
	for i := len(to) - 1; i >= len(to)-width; i, n = i-1, n/10 {
		to[i] = '0' + byte(n%10)
	}
	return to
}

// Moment is a DATE, DATETIME or TIME as the server keeps it, which need not be one that exists.
type Moment struct {
	Negative                    bool
	Year, Month, Day            int
	Hour, Minute, Second, Micro int
}

// AppendDate writes the first three fields.
func (m Moment) AppendDate(to []byte) []byte {
	return AppendDigits(append(AppendDigits(append(AppendDigits(to, m.Year, 4), '-'), m.Month, 2), '-'), m.Day, 2)
}

// AppendClock writes the whole seconds.
func (m Moment) AppendClock(to []byte) []byte {
	if m.Negative {
		to = append(to, '-')
	}
	width := 2
	if m.Hour > 99 {
		width = 3
	}
	return AppendDigits(append(AppendDigits(append(AppendDigits(to, m.Hour, width), ':'), m.Minute, 2), ':'), m.Second, 2)
}

// AppendTime writes their fraction too.
func (m Moment) AppendTime(to []byte) []byte {
	if to = m.AppendClock(to); m.Micro != 0 {
		for to = AppendDigits(append(to, '.'), m.Micro, 6); to[len(to)-1] == '0'; {
			to = to[:len(to)-1]
		}
	}
	return to
}

func (m Moment) exists() bool {
	days := [...]int{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}
	if m.Year%4 == 0 && (m.Year%100 != 0 || m.Year%400 == 0) {
		days[2]++
	}
	return m.Year > 0 && m.Month < len(days) && m.Day > 0 && m.Day <= days[m.Month]
}
