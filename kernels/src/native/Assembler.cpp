#include "Assembler.h"

#define XBYAK_NO_OP_NAMES
#include <xbyak/xbyak.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "Frame.h"
#include "Registers.h"

namespace nom::kernels::native {
namespace {

using Xbyak::Address;
using Xbyak::Label;
using Xbyak::Reg64;
using Xbyak::Ymm;

constexpr std::size_t kLine = 64;

/// The buffer has to exist before the generator does.
struct Buffer {
  std::vector<std::uint8_t> bytes;
};

std::size_t mostBytes(std::span<const Sweep> sweeps) {
  // A step is at most a few spills and loads, and then a short loop or three instructions.
  constexpr std::size_t kPerStep = 112, kPerSweep = 4096;
  std::size_t bytes = kPerSweep;
  for (const Sweep& sweep : sweeps) {
    bytes += kPerSweep + kPerStep * (sweep.before.size() + sweep.tail.size() + sweep.after.size());
    for (const Sweep::Body& body : sweep.bodies) bytes += kPerStep * body.steps.size();
  }
  return bytes;
}

bool touchesStream(Op op) {
  return op == Op::Load || (op >= Op::LoadTail && op <= Op::LoadHalvesTail) ||
         (op >= Op::Store && op <= Op::StorePastCache);
}

class Assembler final : private Buffer, private Xbyak::CodeGenerator {
 public:
  Assembler(std::size_t size, int lanes, std::uint32_t slots)
      : Buffer{std::vector<std::uint8_t>(size)},
        CodeGenerator(size, bytes.data()),
        lanes_(static_cast<std::size_t>(lanes)),
        firstSlot_(slots),
        slotsUsed_(slots) {}

  MachineCode function(std::span<const Sweep> sweeps, std::size_t streams) && {
    push(rowsLeft_);
    for (const Reg64& saved : std::span(pointers_).last(kSavedPointers)) push(saved);
    mov(rowsLeft_, qword[frame_ + offsetof(Frame, rows)]);
    holdStreams(sweeps, streams);
    mov(constantBase_, UINT64_MAX / 2);  // filled in below
    const std::size_t addressAt = getSize() - sizeof(void*);
    if (isWide()) {
      vmovaps(vector(0), slot(kTailSlot));
      vpmovd2m(k1, vector(0));
    }
    Label nextRow;
    L(nextRow);
    for (const Sweep& each : sweeps) sweep(each);
    for (std::uint32_t stream = 0; stream < streams; ++stream) {
      const Reg64& start = pointerTo(stream);
      add(start, rowStepOf(stream));
      if (start == rax) mov(startOf(stream), rax);
    }
    dec(rowsLeft_);
    jnz(nextRow, T_NEAR);
    if (bypassesCache_) sfence();
    vzeroupper();
    for (std::size_t saved = 1; saved <= kSavedPointers; ++saved)
      pop(pointers_[pointers_.size() - saved]);
    pop(rowsLeft_);
    ret();
    if (slotsUsed_ * vectorBytes() > Frame::kSlotBytes) return {};

    auto table = std::make_shared<TensorData>(TensorData::allocate(
        DType::UInt32, {static_cast<std::int64_t>(constants_.size() * lanes_)}));
    for (std::size_t index = 0; std::uint32_t& lane : table->mutableValues<std::uint32_t>())
      lane = constants_[index++ / lanes_];
    const void* address = table->bytes().data();
    std::memcpy(bytes.data() + addressAt, static_cast<const void*>(&address), sizeof address);
    bytes.resize(getSize());
    return {std::move(bytes), std::move(table)};
  }

 private:
  static constexpr std::size_t kSavedPointers = 5;

  bool isWide() const { return lanes_ == 16; }
  std::size_t vectorBytes() const { return lanes_ * sizeof(float); }
  Ymm vector(int index) const { return isWide() ? Xbyak::Zmm(index) : Ymm(index); }
  Address slot(std::uint32_t index) const {
    return ptr[frame_ + offsetof(Frame, slots) + index * vectorBytes()];
  }
  Address length() const { return qword[frame_ + offsetof(Frame, length)]; }
  Address startOf(std::uint32_t stream) const {
    return qword[frame_ + offsetof(Frame, streams) + stream * sizeof(Stream)];
  }
  Address rowStepOf(std::uint32_t stream) const {
    return qword[frame_ + offsetof(Frame, streams) + stream * sizeof(Stream) +
                 offsetof(Stream, rowStep)];
  }

  /// Gives the registers to the streams that loops step through, and what is left to the others.
  void holdStreams(std::span<const Sweep> sweeps, std::size_t streams) {
    const auto hold = [&](std::uint32_t stream) {
      if (heldStreams_.size() == pointers_.size() || std::ranges::count(heldStreams_, stream) > 0)
        return;
      mov(pointers_[heldStreams_.size()], startOf(stream));
      heldStreams_.push_back(stream);
    };
    for (const Sweep& each : sweeps) {
      for (const Step& step : each.tail) {
        if (touchesStream(step.op)) hold(step.detail);
      }
    }
    for (std::uint32_t stream = 0; stream < streams; ++stream) hold(stream);
  }

  /// The register with the start of a stream's row. It may be `rax`, and then holds for one use.
  const Reg64& pointerTo(std::uint32_t stream) {
    const auto held = std::ranges::find(heldStreams_, stream);
    if (held != heldStreams_.end())
      return pointers_[static_cast<std::size_t>(held - heldStreams_.begin())];
    mov(rax, startOf(stream));
    return rax;
  }
  Address floatsOf(const Step& step) {
    return ptr[pointerTo(step.detail) + column_ * 4 + step.vector * vectorBytes()];
  }

  void sweep(const Sweep& sweep) {
    straight(sweep.before, sweep.totals);
    if (sweep.bodies.empty()) return;
    xor_(column_.cvt32(), column_.cvt32());
    Label noTail;
    for (const Sweep::Body& body : sweep.bodies) {
      const auto elements =
          static_cast<std::uint32_t>(static_cast<std::size_t>(body.vectors) * lanes_);
      Label again, done;
      mov(lastStart_, length());
      sub(lastStart_, elements);
      cmp(column_, lastStart_);
      jg(done, T_NEAR);
      L(again);
      if (&body == &sweep.bodies.front()) prefetch(sweep.prefetched, elements * sizeof(float));
      straight(body.steps, sweep.totals);
      add(column_, elements);
      cmp(column_, lastStart_);
      jle(again, T_NEAR);
      L(done);
      // Where nothing is summed, a last vector that overlaps the one before beats a masked one.
      if (body.vectors > 1 || sweep.totals > 0 || bypassesCache_) continue;
      cmp(column_, length());
      jge(noTail, T_NEAR);
      test(lastStart_, lastStart_);
      cmovns(column_, lastStart_);
      jns(again, T_NEAR);
    }
    cmp(column_, length());
    jge(noTail, T_NEAR);
    straight(sweep.tail, sweep.totals);
    L(noTail);
    straight(sweep.after, sweep.totals);
  }

  void prefetch(std::span<const std::uint32_t> streams, std::size_t bytesOfEach) {
    for (const std::uint32_t stream : streams) {
      mov(rax, pointerTo(stream));
      add(rax, rowStepOf(stream));
      for (std::size_t at = 0; at < bytesOfEach; at += kLine)
        prefetcht0(ptr[rax + column_ * 4 + at]);
    }
  }

  void straight(const Steps& steps, int totals) {
    Registers registers(steps, isWide() ? 32 : 16, totals, firstSlot_);
    steps_ = &steps;
    registers_ = &registers;
    for (now_ = 0; now_ < steps.size(); ++now_) {
      if (steps[now_].op <= Op::Total) continue;
      registers.begin(now_);
      instruction(steps[now_]);
      registers.end();
    }
    slotsUsed_ = std::max(slotsUsed_, registers.slotsUsed());
    registers_ = nullptr;
  }

  Address memoryOf(std::uint32_t value) {
    if (registers_->slotOf(value) != kNoStep) return slot(registers_->slotOf(value));
    const Step& step = (*steps_)[value];
    if (step.op == Op::Slot) return slot(step.detail);
    if (step.op == Op::Load) return floatsOf(step);
    const auto index =
        static_cast<std::size_t>(std::ranges::find(constants_, step.detail) - constants_.begin());
    if (index == constants_.size()) constants_.push_back(step.detail);
    return ptr[constantBase_ + index * vectorBytes()];
  }

  bool isHeld(std::uint32_t value) const { return registers_->of(value) != Registers::kNone; }

  Ymm take(std::uint32_t value, bool reuses) {
    const auto [at, spill] = registers_->take(value, reuses);
    if (spill) vmovaps(slot(*spill), vector(at));
    return vector(at);
  }
  /// The step's own register, once its operands are placed.
  Ymm result() { return take(now_, true); }

  Ymm held(std::uint32_t value) {
    if (isHeld(value)) return vector(registers_->of(value));
    const Ymm to = take(value, false);
    vmovups(to, memoryOf(value));
    return to;
  }

  /// Calls `emit` with an operand's register or address.
  template <typename Emit>
  void with(std::uint32_t value, const Emit& emit) {
    if (isHeld(value)) return emit(vector(registers_->of(value)));
    emit(memoryOf(value));
  }

  void instruction(const Step& step) {
    for (const std::uint32_t operand : step.operands) {
      if (operand != kNoStep && registers_->isWorthLoading(operand)) held(operand);
    }
    if (step.op <= Op::SpreadBool) return read(step);
    if (step.op <= Op::Compare) return binary(step);
    if (step.op == Op::MulAdd) return multiplyAdd(step);
    if (step.op == Op::Select) return select(step);
    if (step.op <= Op::FirstLane) return unary(step);
    write(step);
  }

  void read(const Step& step) {
    const Ymm to = result();
    const Reg64& start = pointerTo(step.detail);
    switch (step.op) {
      case Op::Spread: return vbroadcastss(to, ptr[start]);
      case Op::SpreadHalf:
        vpbroadcastw(Ymm(to.getIdx()), word[start]);
        return vcvtph2ps(to, Ymm(to.getIdx()));
      case Op::LoadHalves:
        return vcvtph2ps(to, ptr[start + column_ * 2 + step.vector * lanes_ * 2]);
      case Op::LoadHalvesTail: return vcvtph2ps(to | k1 | T_z, ptr[start + column_ * 2]);
      case Op::SpreadBool:
        movzx(eax, byte[start]);
        vmovd(Xbyak::Xmm(to.getIdx()), eax);
        return vpbroadcastd(to, Xbyak::Xmm(to.getIdx()));
      case Op::LoadBools: return vpmovzxbd(to, ptr[start + column_ + step.vector * lanes_]);
      case Op::LoadBoolsTail:
        return isWide() ? vpmovzxbd(to | k1 | T_z, ptr[start + column_]) : lastBools(to, start);
      default:
        if (isWide()) return vmovups(to | k1 | T_z, ptr[start + column_ * 4]);
        vmovaps(to, slot(kTailSlot));
        return vmaskmovps(to, to, ptr[start + column_ * 4]);
    }
  }

  /// AVX2 has no masked load of bytes, so they are shifted into a word, from the last one down.
  void lastBools(const Ymm& to, const Reg64& start) {
    const Reg64 &gathered = lastStart_, &index = rbx;
    push(index);
    if (start != rax) mov(rax, start);
    mov(index, length());
    xor_(gathered.cvt32(), gathered.cvt32());
    Label again;
    L(again);
    dec(index);
    shl(gathered, 8);
    mov(gathered.cvt8(), byte[rax + index]);
    cmp(index, column_);
    jg(again);
    pop(index);
    vmovq(Xbyak::Xmm(to.getIdx()), gathered);
    vpmovzxbd(to, Xbyak::Xmm(to.getIdx()));
  }

  void binary(const Step& step) {
    std::uint32_t first = step.operands[0], second = step.operands[1];
    const bool commutes =
        step.op == Op::Add || step.op == Op::Mul || (step.op >= Op::And && step.op <= Op::Xor);
    if (commutes && !isHeld(first) && isHeld(second)) std::swap(first, second);
    const Ymm a = held(first), to = result();
    with(second, [&](const Xbyak::Operand& b) {
      switch (step.op) {
        case Op::Add: return vaddps(to, a, b);
        case Op::Sub: return vsubps(to, a, b);
        case Op::Mul: return vmulps(to, a, b);
        case Op::Div: return vdivps(to, a, b);
        case Op::Min: return vminps(to, a, b);
        case Op::Max: return vmaxps(to, a, b);
        case Op::And: return vandps(to, a, b);
        case Op::Or: return vorps(to, a, b);
        case Op::Xor: return vxorps(to, a, b);
        case Op::SubInts: return vpsubd(to, a, b);
        default:
          if (!isWide()) return vcmpps(to, a, b, static_cast<std::uint8_t>(step.detail));
          vcmpps(k2, a, b, static_cast<std::uint8_t>(step.detail));
          return vpmovm2d(to, k2);
      }
    });
  }

  /// The instruction writes over one of its operands, and reads at most one from memory.
  void multiplyAdd(const Step& step) {
    std::array<std::uint32_t, 3> operands = step.operands;
    // Write over an operand that ends here; or else over a copy, best of one that is in memory.
    auto* over = std::ranges::find_if(
        operands, [&](std::uint32_t each) { return registers_->endsHere(each); });
    const bool copies = over == operands.end();
    if (copies)
      over =
          std::ranges::min_element(operands, {}, [&](std::uint32_t each) { return isHeld(each); });
    const bool overSum = over == &operands[2];
    std::iter_swap(operands.begin(), over);
    const auto [written, factor, last] = operands;
    if (!isHeld(factor) && !isHeld(last))
      held((*steps_)[factor].op == Op::Constant ? factor : last);

    if (!copies) registers_->pass(written);
    const Ymm to = copies ? take(now_, false) : vector(registers_->of(now_));
    if (copies) with(written, [&](const Xbyak::Operand& from) { vmovups(to, from); });
    const bool holdsFactor = isHeld(factor);
    const Ymm inRegister = held(holdsFactor ? factor : last);
    with(holdsFactor ? last : factor, [&](const Xbyak::Operand& other) {
      if (overSum) return vfmadd231ps(to, inRegister, other);
      if (holdsFactor) return vfmadd213ps(to, inRegister, other);
      vfmadd132ps(to, inRegister, other);
    });
  }

  void select(const Step& step) {
    const Ymm mask = held(step.operands[0]), no = held(step.operands[2]), to = result();
    if (isWide()) vpmovd2m(k2, mask);
    with(step.operands[1], [&](const Xbyak::Operand& yes) {
      if (isWide()) return vblendmps(to | k2, no, yes);
      vblendvps(to, no, yes, mask);
    });
  }

  void unary(const Step& step) {
    const Ymm a = held(step.operands[0]), to = result();
    const auto detail = static_cast<std::uint8_t>(step.detail);
    constexpr std::uint8_t kSwapNeighbours = 0xb1, kSwapPairs = 0x4e;
    switch (step.op) {
      case Op::Sqrt: return vsqrtps(to, a);
      case Op::Round: return isWide() ? vrndscaleps(to, a, detail) : vroundps(to, a, detail);
      case Op::IntsToFloats: return vcvtdq2ps(to, a);
      case Op::FloatsToInts: return vcvttps2dq(to, a);
      case Op::RoundToHalves:
        vcvtps2ph(Ymm(to.getIdx()), a, 0);
        return vcvtph2ps(to, Ymm(to.getIdx()));
      case Op::ShiftLeft: return vpslld(to, a, detail);
      case Op::ShiftRight: return vpsrad(to, a, detail);
      case Op::FirstLane: return vbroadcastss(to, Xbyak::Xmm(a.getIdx()));
      default:
        if (detail < 4) return vpermilps(to, a, detail == 1 ? kSwapNeighbours : kSwapPairs);
        if (isWide()) return vshuff32x4(to, a, a, detail == 4 ? kSwapNeighbours : kSwapPairs);
        return vperm2f128(to, a, a, 1);
    }
  }

  void write(const Step& step) {
    const Ymm value = held(step.operands[0]);
    switch (step.op) {
      case Op::SetSlot: return vmovaps(slot(step.detail), value);
      case Op::SetTotal: return vmovaps(vector(static_cast<int>(step.detail)), value);
      case Op::StoreFirstLane:
        return vmovss(ptr[pointerTo(step.detail)], Xbyak::Xmm(value.getIdx()));
      case Op::StoreBytes:
        return vpmovdb(ptr[pointerTo(step.detail) + column_ + step.vector * lanes_], value);
      case Op::StoreBytesTail: return vpmovdb(ptr[pointerTo(step.detail) + column_] | k1, value);
      case Op::StoreHalves:
        return vcvtps2ph(ptr[pointerTo(step.detail) + column_ * 2 + step.vector * lanes_ * 2],
                         value, 0);
      case Op::StoreHalvesTail:
        return vcvtps2ph(ptr[pointerTo(step.detail) + column_ * 2] | k1, value, 0);
      case Op::StorePastCache: bypassesCache_ = true; return vmovntps(floatsOf(step), value);
      case Op::StoreTail: {
        if (isWide()) return vmovups(floatsOf(step) | k1, value);
        const Ymm mask = held(step.operands[1]);
        return vmaskmovps(floatsOf(step), mask, value);
      }
      default: return vmovups(floatsOf(step), value);
    }
  }

  // The System V convention: the frame arrives in rdi, and rbx, rbp and r12 to r15 must be saved.
  const Reg64 frame_ = rdi, constantBase_ = rsi, column_ = rcx, lastStart_ = rdx, rowsLeft_ = r15;
  const std::array<Reg64, 9> pointers_{r8, r9, r10, r11, rbx, rbp, r12, r13, r14};
  std::vector<std::uint32_t> heldStreams_, constants_;
  std::size_t lanes_;
  std::uint32_t firstSlot_, slotsUsed_;
  bool bypassesCache_ = false;

  const Steps* steps_ = nullptr;
  Registers* registers_ = nullptr;
  std::uint32_t now_ = 0;
};

}  // namespace

MachineCode assemble(std::span<const Sweep> sweeps, int lanes, std::uint32_t slots,
                     std::size_t streams) {
  return Assembler(mostBytes(sweeps), lanes, slots).function(sweeps, streams);
}

}  // namespace nom::kernels::native
