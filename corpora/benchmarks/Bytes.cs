// Binary data, bits and short buffers.
using System;
using System.Buffers;
using System.Buffers.Binary;
using System.Buffers.Text;
using System.Collections;
using System.Linq;
using System.Numerics;
using System.Runtime.InteropServices;

static class Bytes
{
    static readonly int[] Numbers = Program.Numbers(4096, 1 << 20);
    static readonly byte[] Packet = [.. Numbers.Select(number => (byte)number)], Buffer = new byte[5 * 4096];

    public static long BigEndianReads() => Program.Repeat(32, () =>
    {
        long total = 0;
        for (ReadOnlySpan<byte> rest = Packet; rest.Length >= 16; rest = rest[16..])
            total += BinaryPrimitives.ReadInt64BigEndian(rest) + BinaryPrimitives.ReadUInt32BigEndian(rest[8..]) + BinaryPrimitives.ReadInt16BigEndian(rest[12..]);
        return total;
    });

    public static long BigEndianWrites() => Program.Repeat(8, () =>
    {
        Span<byte> buffer = Buffer;
        for (int i = 0; i < Numbers.Length; i++) BinaryPrimitives.WriteInt32BigEndian(buffer[(4 * i)..], Numbers[i]);
        return buffer[99];
    });

    public static long SmallFills() => Program.Repeat(32, () =>
    {
        for (int at = 0; at < 4096; at += 64)
        {
            Buffer.AsSpan(at, 8).Fill(0x20);
            Buffer.AsSpan(at + 8, 56).Fill((byte)at);
        }
        return Buffer[200];
    });

    public static long SmallCopies() => Program.Repeat(32, () =>
    {
        for (int at = 0; at < 4000; at += 40) Packet.AsSpan(at, 36).CopyTo(Buffer.AsSpan(2 * at));
        return Buffer[83];
    });

    public static long Varints()
    {
        int end = 0;
        foreach (int number in Numbers)
        {
            uint rest = (uint)number;
            for (; rest >= 0x80; rest >>= 7) Buffer[end++] = (byte)(rest | 0x80);
            Buffer[end++] = (byte)rest;
        }
        long total = 0;
        for (int at = 0; at < end;)
        {
            int shift = 0;
            do total += (Buffer[at] & 0x7FL) << 7 * shift++; while (Buffer[at++] >= 0x80);
        }
        return total;
    }

    static readonly byte[] Digits = System.Text.Encoding.UTF8.GetBytes(string.Join(',', Numbers) + ",");

    public static long Utf8Parsing()
    {
        long total = 0;
        for (ReadOnlySpan<byte> rest = Digits; Utf8Parser.TryParse(rest, out int number, out int used); rest = rest[(used + 1)..]) total += number;
        return total;
    }

    public static long Utf8Formatting()
    {
        Span<byte> text = stackalloc byte[32];
        long total = 0;
        foreach (int number in Numbers) total += Utf8Formatter.TryFormat(number, text, out int written) ? written + text[0] : 0;
        return total;
    }

    public static long PooledBuffers() => Program.Repeat(2000, () =>
    {
        byte[] rented = ArrayPool<byte>.Shared.Rent(256);
        ArrayPool<byte>.Shared.Return(rented);
        return rented.Length;
    });

    public static long Fnv() => Program.Repeat(8, () =>
    {
        ulong hash = 14695981039346656037;
        foreach (byte value in Packet) hash = (hash ^ value) * 1099511628211;
        return (long)hash;
    });

    public static long SetBits()
    {
        long total = 0;
        foreach (int number in Numbers)
            for (uint rest = (uint)number; rest != 0; rest &= rest - 1) total += BitOperations.TrailingZeroCount(rest) + BitOperations.Log2(rest);
        return total;
    }

    public static long BitArrays()
    {
        var seen = new BitArray(1 << 16);
        long repeated = 0;
        foreach (int number in Numbers)
        {
            if (seen[number & 0xFFFF]) repeated++;
            seen[number & 0xFFFF] = true;
        }
        return repeated;
    }

    public static long WideProducts() => Program.Repeat(8, () =>
    {
        ulong state = 1;
        foreach (int number in Numbers) state += Math.BigMul(state ^ (ulong)number, 0x9E3779B97F4A7C15, out ulong low) ^ low;
        return (long)state;
    });

    record struct Header(int Kind, short Flags, short Length, long Time);

    public static long StructsInBytes() => Program.Repeat(64, () =>
    {
        long total = 0;
        for (int at = 0; at < Packet.Length; at += 16)
        {
            var header = MemoryMarshal.Read<Header>(Packet.AsSpan(at));
            total += header.Kind + header.Length + BitConverter.ToInt32(Packet, at + 8);
        }
        return total;
    });

    public static long Hexadecimal() => Program.Repeat(4, () => Convert.FromHexString(Convert.ToHexString(Packet)).Length + Convert.FromBase64String(Convert.ToBase64String(Packet))[7]);

    public static long Guids()
    {
        long total = 0;
        for (int at = 0; at < 4000; at += 8)
        {
            var id = new Guid(Packet.AsSpan(at, 16));
            total += id.GetHashCode() + (Guid.Parse(id.ToString()) == id ? 1 : 0);
        }
        return total;
    }
}
