#include <stdalign.h>

#include "base/intern.h"
#include "base/map.h"
#include "base/notes.h"
#include "base/random.h"
#include "base/vec.h"
#include "unit.h"

static void
arena_objects_are_zeroed_aligned_and_apart(void **state)
{
	struct cl_arena arena = { 0 };
	char *objects[200];

	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < CL_COUNT(objects); i++) {
			size_t size = 16 * (i * i + 1);

			assert_string_equal(cl_arena_text(&arena, "abcd", 3), "abc");
			objects[i] = cl_arena_alloc(&arena, size);
			assert_int_equal((uintptr_t)objects[i] % alignof(max_align_t), 0);
			assert_int_equal(objects[i][0] | objects[i][size - 1], 0);
			memset(objects[i], (int)(i % 100), size);
		}
		for (size_t i = 0; i < CL_COUNT(objects); i++)
			assert_int_equal(objects[i][16 * (i * i + 1) - 1], i % 100);
		cl_arena_reset(&arena);
	}
	cl_arena_free(&arena);
}

static int
compare_keys(const void *a, const void *b, void *unused)
{
	return CL_COMPARE(((const struct cl_heap_item *)a)->key,
	                  ((const struct cl_heap_item *)b)->key);
}

static void
heap_order_equals_a_stable_sort(void **state)
{
	struct cl_random random = { 1 };
	cl_heap heap = { 0 }, sorted = { 0 };

	for (cl_id id = 0; id < 5000; id++) {
		struct cl_heap_item item = { (int64_t)cl_random_below(&random, 100) - 50, id, 0 };

		cl_heap_push(&heap, item);
		CL_PUSH(sorted, item);
	}
	cl_sort(sorted.at, sorted.count, sizeof(*sorted.at), compare_keys, NULL);
	assert_int_equal(heap.at[0].key, -50);
	CL_EACH (item, sorted)
		assert_int_equal(cl_heap_pop(&heap).id, item->id);
	assert_int_equal(heap.count, 0);
	CL_VEC_FREE(heap);
	CL_VEC_FREE(sorted);
}

static void
map_keeps_every_key(void **state)
{
	struct cl_map map = { 0 };

	assert_null(cl_map_get(&map, 0));
	for (uint32_t i = 0; i < 20000; i++)
		*cl_map_put(&map, cl_pair(i % 10000, 0)) += i;
	assert_int_equal(map.count, 10000);
	for (uint32_t i = 0; i < 10000; i++) {
		assert_int_equal(*cl_map_get(&map, cl_pair(i, 0)), 2 * i + 10000);
		assert_null(cl_map_get(&map, cl_pair(i, 1)));
	}
	for (int round = 0; round < 2; round++) {
		cl_map_clear(&map);
		assert_int_equal(*cl_map_put(&map, cl_pair(7, 0)), 0);
		assert_null(cl_map_get(&map, 0));
	}
	cl_map_free(&map);
}

static void
equal_names_and_values_are_one(void **state)
{
	struct cl_text name = { 0 };
	cl_sym first = cl_intern("n");

	for (int i = 0; i < 20000; i++) {
		cl_text_clear(&name);
		cl_text_printf(&name, "%*d", i % 40, i);
		assert_int_equal(cl_sym_find(name.at), 0);
		assert_string_equal(cl_name(cl_intern(name.at)), name.at);
		assert_ptr_equal(cl_share(&i, sizeof(i)), cl_share(&(int){ i }, sizeof(i)));
		assert_int_equal(*(const int *)cl_share(&i, sizeof(i)), i);
	}
	assert_int_equal(cl_intern_bytes("no", 1), first);
	assert_int_not_equal(cl_intern(""), 0);
	assert_null(cl_share("", 0));
	cl_text_free(&name);
}

static void
warnings_do_not_repeat_or_flood(void **state)
{
	struct cl_notes notes;

	cl_notes_open(&notes, "test");
	for (int i = 0; i < 2000; i++)
		cl_warn(&notes, "job %d", i % 1000);
	cl_warn(&notes, "another kind");
	assert_int_equal(notes.warnings.count, 102);
	assert_string_equal(notes.warnings.at[100], "job 100 (and 899 more like it)");
	assert_string_equal(notes.warnings.at[101], "another kind");
	cl_notes_close(&notes);
}

static void
notes_gather_detail_and_the_worst_answer(void **state)
{
	struct cl_notes notes;
	size_t size;

	cl_notes_open(&notes, "test");
	cl_text_puts(cl_note(&notes, CL_NOTED_JOB, 3), "a");
	cl_text_puts(cl_note(&notes, CL_NOTED_JOB, 90), "b");
	cl_text_puts(cl_note(&notes, CL_NOTED_JOB, 3), "c");
	assert_string_equal(cl_note_find(&notes, CL_NOTED_JOB, 3, &size), "ac");
	assert_null(cl_note_find(&notes, CL_NOTED_JOB, 4, &size));
	assert_null(cl_note_find(&notes, CL_NOTED_NODE, 3, &size));
	cl_conclude(&notes, CL_NO);
	cl_conclude(&notes, CL_MAYBE);
	assert_int_equal(notes.answer, CL_NO);
	cl_notes_close(&notes);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arena_objects_are_zeroed_aligned_and_apart),
		cmocka_unit_test(heap_order_equals_a_stable_sort),
		cmocka_unit_test(map_keeps_every_key),
		cmocka_unit_test(equal_names_and_values_are_one),
		cmocka_unit_test(warnings_do_not_repeat_or_flood),
		cmocka_unit_test(notes_gather_detail_and_the_worst_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
