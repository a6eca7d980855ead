from trials.stats.timing import Contrast, contrast


def test_repeats_of_one_instance_are_one_pair():
    assert contrast([[2.0, *[1.0] * 500]]) == Contrast(2.0, 1.0, 1, 0.5, None)


def test_unknown_stays_unknown():
    assert contrast([[None, 1.0], [3.0]]) == Contrast(3.0, 1.0, 0, None, None)
    assert contrast([]) == Contrast(None, None, 0, None, None)


def test_the_signed_rank_test_is_exact_for_few_pairs():
    assert contrast([[10.0 + n, 1.0] for n in range(8)]).p_value == 2 / 2**8
    assert contrast([[1.0, 1.0]] * 8).p_value == 1
