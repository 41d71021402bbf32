#include "capture/nvtx/machine_code.h"

#ifdef __x86_64__

#include "capture/nvtx/x86.h"

#define MAX_PROLOGUE_INSTRUCTIONS 16

bool x86_decode(const struct elf_file *file, uint64_t address, struct instruction *out)
{
	const Elf64_Phdr *segment = elf_segment_at(file, address);
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = elf_read(file, address, bytes, sizeof(bytes));
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return size && segment->p_flags & PF_X &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &out->is, out->operands));
}

/* The kernel emulates these; any other costs a second trap, to single-step it. */
static bool is_emulated(const struct instruction *instruction)
{
	if (instruction->is.mnemonic == ZYDIS_MNEMONIC_PUSH)
		return instruction->is.opcode >= 0x50 && instruction->is.opcode <= 0x57;
	return instruction->is.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
	       instruction->is.raw.imm[0].is_relative;
}

static bool writes_register(const struct instruction *instruction, ZydisRegister whole)
{
	for (size_t i = 0; i < instruction->is.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    x86_whole_register(operand->reg.value) == whole)
			return true;
	}
	return false;
}

/* Emulating one of these writes to the job's stack, which adds about a tenth to the cost. */
static bool writes_stack(const struct instruction *instruction)
{
	return instruction->is.mnemonic == ZYDIS_MNEMONIC_PUSH ||
	       instruction->is.mnemonic == ZYDIS_MNEMONIC_CALL;
}

/* False if the return address may be out of reach after @instruction. */
static bool follow_frame(const struct instruction *instruction, uint64_t *frame_bytes)
{
	if (instruction->is.mnemonic == ZYDIS_MNEMONIC_PUSH)
		*frame_bytes += instruction->is.operand_width / 8;
	else if (instruction->is.mnemonic == ZYDIS_MNEMONIC_SUB &&
		 instruction->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		 writes_register(instruction, ZYDIS_REGISTER_RSP))
		*frame_bytes += instruction->operands[1].imm.value.u;
	else if (writes_register(instruction, ZYDIS_REGISTER_RSP))
		return false;
	return *frame_bytes <= UINT16_MAX;
}

/* False if the arguments or the return address may be out of reach after @instruction. */
static bool step_over(const struct instruction *instruction, uint64_t *frame_bytes)
{
	return instruction->is.meta.branch_type == ZYDIS_BRANCH_TYPE_NONE &&
	       !writes_register(instruction, ZYDIS_REGISTER_RDI) &&
	       !writes_register(instruction, ZYDIS_REGISTER_RSI) &&
	       follow_frame(instruction, frame_bytes);
}

/* The offset is 0 if there is none. */
static struct probe_point first_emulated(const struct elf_file *file, uint64_t address,
					 bool may_write_stack)
{
	struct instruction instruction;
	uint64_t frame_bytes = 0;

	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && x86_decode(file, address, &instruction);
	     i++) {
		if (is_emulated(&instruction) && (may_write_stack || !writes_stack(&instruction)))
			return (struct probe_point){ .offset = elf_offset_of(file, address),
						     .frame_bytes = frame_bytes,
						     .zero_test = instruction.is.mnemonic ==
								  ZYDIS_MNEMONIC_JZ };
		if (!step_over(&instruction, &frame_bytes))
			break;
		address += instruction.is.length;
	}
	return (struct probe_point){ 0 };
}

/* Registers that a call leaves as they were. */
static const ZydisRegister homes[] = {
	[HOME_RBX] = ZYDIS_REGISTER_RBX,
	[HOME_RBP] = ZYDIS_REGISTER_RBP,
	[HOME_R12] = ZYDIS_REGISTER_R12,
};

/* An argument on its way through a pad. */
struct followed_argument {
	ZydisRegister passed_in; /* ZYDIS_REGISTER_NONE once that has changed */
	enum argument_home home; /* of a copy */
};

static void follow_argument(const struct instruction *instruction,
			    struct followed_argument *argument)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	bool is_copied = instruction->is.mnemonic == ZYDIS_MNEMONIC_MOV &&
			 operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
			 operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
			 operands[1].reg.value == argument->passed_in;

	if (argument->home && writes_register(instruction, homes[argument->home]))
		argument->home = HOME_AS_PASSED;
	for (size_t home = HOME_RBX; is_copied && home < ARRAY_SIZE(homes); home++)
		if (operands[0].reg.value == homes[home])
			argument->home = home;
	if (instruction->is.mnemonic == ZYDIS_MNEMONIC_CALL ||
	    writes_register(instruction, argument->passed_in))
		argument->passed_in = ZYDIS_REGISTER_NONE;
}

/* A pad that calls NVTX's initialiser, and has not inlined it, branches only after that. By then
 * its arguments are in other registers. The offset is 0 if there is no such branch. */
static struct probe_point branch_after_call(const struct elf_file *file, uint64_t address,
					    union probe_cookie call)
{
	struct followed_argument argument = { .passed_in = call.in_domain ? ZYDIS_REGISTER_RSI
									  : ZYDIS_REGISTER_RDI };
	struct instruction instruction;
	uint64_t frame_bytes = 0;

	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && x86_decode(file, address, &instruction);
	     i++) {
		bool is_call = instruction.is.mnemonic == ZYDIS_MNEMONIC_CALL;

		if (is_emulated(&instruction) && !writes_stack(&instruction) &&
		    (argument.home || call.argument == ARGUMENT_NONE))
			return (struct probe_point){ .offset = elf_offset_of(file, address),
						     .frame_bytes = frame_bytes,
						     .argument_home = argument.home };
		if (!is_call && (instruction.is.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE ||
				 !follow_frame(&instruction, &frame_bytes)))
			break;
		follow_argument(&instruction, &argument);
		address += instruction.is.length;
	}
	return (struct probe_point){ 0 };
}

struct probe_point code_probe_point(const struct elf_file *file, uint64_t function)
{
	struct probe_point point = first_emulated(file, function, true);
	struct instruction entry;

	if (!point.offset && x86_decode(file, function, &entry))
		point.offset = elf_offset_of(file, function);
	return point;
}

struct probe_point code_pad_probe_point(const struct elf_file *file, uint64_t pad,
					union probe_cookie call)
{
	struct probe_point branch = first_emulated(file, pad, false);

	/* Naming a thread takes two arguments, and is rare. */
	if (!branch.offset && call.action < ACTION_NAME_THREAD)
		branch = branch_after_call(file, pad, call);
	return branch.offset ? branch : code_probe_point(file, pad);
}

bool code_has_call_check(const struct elf_file *file, uint64_t function)
{
	static const uint8_t function_sanitizer[] = { 0xfe, 0xca, 0x05, 0xc1 };
	const uint8_t kcfi_type_id = 0xb8, endbr_size = 4;
	struct instruction first;
	uint8_t before[8] = { 0 };

	elf_read(file, function - sizeof(before), before, sizeof(before));
	if (!memcmp(before, function_sanitizer, sizeof(function_sanitizer)) ||
	    before[3] == kcfi_type_id)
		return true;
	if (x86_decode(file, function, &first) && first.is.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
		function += endbr_size;
	/* An entry of Clang's CFI jump table, or the older sanitizer's hop over its signature. */
	return x86_decode(file, function, &first) && first.is.mnemonic == ZYDIS_MNEMONIC_JMP;
}

const char *code_store_objection(void)
{
	return NULL;
}

#endif
