package inflate

import (
	"math/bits"
	"sync"
)

// A meaning is what a symbol stands for. From its lowest bits, it has the length of its
// code, how many extra bits follow that, its kind, and its value.
type meaning uint32

const (
	isLiteral meaning = 1 << (8 + iota)
	isEnd
	isInvalid
)

func newMeaning(value, extraBits int) meaning { return meaning(value<<16 | extraBits<<4) }

func (m meaning) length() uint    { return uint(m & 15) }
func (m meaning) extraBits() uint { return uint(m >> 4 & 15) }
func (m meaning) value() int      { return int(m >> 16) }

// The three alphabets of RFC 1951.
var (
	literalsAndLengths = alphabet(288, func(symbol int) meaning {
		switch step := symbol - 257; {
		case symbol < 256:
			return newMeaning(symbol, 0) | isLiteral
		case symbol == 256:
			return isEnd
		case step < 8:
			return newMeaning(3+step, 0)
		case symbol < 285:
			return newMeaning(3+(4+step%4)<<(step/4-1), step/4-1)
		case symbol == 285:
			return newMeaning(longestMatch, 0)
		}
		return isInvalid
	})
	distances = alphabet(32, func(symbol int) meaning {
		switch {
		case symbol < 4:
			return newMeaning(1+symbol, 0)
		case symbol < 30:
			return newMeaning(1+(2+symbol%2)<<(symbol/2-1), symbol/2-1)
		}
		return isInvalid
	})
	codeLengths = alphabet(19, func(symbol int) meaning { return newMeaning(symbol, 0) })
)

func alphabet(size int, of func(symbol int) meaning) (meanings []meaning) {
	for symbol := range size {
		meanings = append(meanings, of(symbol))
	}
	return meanings
}

const tableBits, longestCode = 10, 15

// code is a Huffman code.
type code struct {
	// table is by the next bits of input. It holds 0 where those start a longer code.
	table [1 << tableBits]meaning
	// counts is how many codes have each length, and inOrder their meanings by code.
	counts  [longestCode + 1]int
	inOrder [288]meaning
}

// build reports false unless the lengths use up every code, or are none, or one of one bit.
func (c *code) build(lengths []uint8, meanings []meaning) bool {
	c.counts, c.table = [len(c.counts)]int{}, [len(c.table)]meaning{}
	for _, length := range lengths {
		c.counts[length]++
	}
	var nextCode, nextPlace [longestCode + 2]int
	for length := 1; length <= longestCode; length++ {
		nextCode[length+1], nextPlace[length+1] = (nextCode[length]+c.counts[length])<<1, nextPlace[length]+c.counts[length]
	}
	if used := nextPlace[longestCode+1]; nextCode[longestCode+1] != 2<<longestCode && (used > 1 || used != c.counts[1]) {
		return false
	}
	for symbol, length := range lengths {
		if length == 0 {
			continue
		}
		m := meanings[symbol] | meaning(length)
		// Codes arrive with their highest bit first, and all else with its lowest.
		for index := int(bits.Reverse16(uint16(nextCode[length])) >> (16 - length)); index < len(c.table) && length <= tableBits; index += 1 << length {
			c.table[index] = m
		}
		c.inOrder[nextPlace[length]] = m
		nextCode[length], nextPlace[length] = nextCode[length]+1, nextPlace[length]+1
	}
	return true
}

// next reads the code that input starts with.
func (c *code) next(input uint64) meaning {
	if m := c.table[input%uint64(len(c.table))]; m != 0 {
		return m
	}
	return c.search(input)
}

func (c *code) search(input uint64) meaning {
	// rank is the place of the bits read so far among the codes of that length.
	rank, passed := 0, 0
	for _, count := range c.counts[1:] {
		if rank, input = 2*rank+int(input&1), input>>1; rank < count {
			return c.inOrder[passed+rank]
		}
		rank, passed = rank-count, passed+count
	}
	return isInvalid
}

// codes are those of one block.
type codes struct{ literals, distances code }

var fixedCodes = sync.OnceValue(func() *codes {
	var lengths [288 + 32]uint8
	for symbol := range lengths {
		switch {
		case symbol >= 288:
			lengths[symbol] = 5
		case symbol < 144, symbol >= 280:
			lengths[symbol] = 8
		case symbol < 256:
			lengths[symbol] = 9
		default:
			lengths[symbol] = 7
		}
	}
	fixed := new(codes)
	fixed.literals.build(lengths[:288], literalsAndLengths)
	fixed.distances.build(lengths[288:], distances)
	return fixed
})
